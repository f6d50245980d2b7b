#include <algorithm>
#include <atomic>
#include <cstdio>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/protected_files.hpp"
#include "cli/time_limit.hpp"

namespace troupe::cli {
namespace {

// A line for each prompt, in their order. A line's tokens wait until those before it have ended.
class TokenLines {
 public:
  explicit TokenLines(size_t count) : lines_(count) {}

  void add(size_t index, int64_t token) {
    const std::scoped_lock lock(mutex_);
    Line& line = lines_[index];
    line.unwritten += fmt::format("{} ", token);
    write();
  }

  void end(size_t index) {
    const std::scoped_lock lock(mutex_);
    lines_[index].unwritten += '\n';
    lines_[index].has_ended = true;
    write();
  }

 private:
  struct Line {
    std::string unwritten;
    bool has_ended = false;
  };

  void write() {
    for (; current_ < lines_.size(); ++current_) {
      const std::string text = std::exchange(lines_[current_].unwritten, {});
      if (std::fputs(text.c_str(), stdout) == EOF || std::fflush(stdout) != 0)
        throw std::system_error(errno, std::generic_category(), "cannot write the output");
      if (!lines_[current_].has_ended) return;
    }
  }

  std::mutex mutex_;
  std::vector<Line> lines_;
  size_t current_ = 0;
};

GeneratorOptions generator_options(const Arguments& arguments) {
  const GenerationArguments& generation = arguments.generation;
  const int64_t longest = std::ssize(std::ranges::max(generation.prompts, {}, &TokenIds::size));
  GeneratorOptions options = engine_options(arguments);
  if (options.max_context == 0) options.max_context = longest + generation.options.max_tokens;
  if (options.streams == 0) options.streams = static_cast<int>(generation.prompts.size());
  if (!generation.options.stop_ids) options.stop_ids = read_stop_ids(arguments.model);
  return options;
}

// Each stream takes the next prompt when it is free. The first failure ends them all.
void generate_all(const Generator& generator, int streams, const Arguments& arguments,
                  const std::stop_token& interrupt) {
  const std::vector<TokenIds>& prompts = arguments.generation.prompts;
  const std::stop_source ending;
  const std::stop_callback on_interrupt(interrupt, [&] { ending.request_stop(); });
  GenerateOptions options = arguments.generation.options;
  options.stop = ending.get_token();
  if (arguments.timeout_seconds) options.timeout.emplace(*arguments.timeout_seconds);

  TokenLines lines(prompts.size());
  std::atomic<size_t> next = 0;
  std::once_flag has_failed;
  std::exception_ptr failure;
  const auto serve_prompts = [&] {
    try {
      for (size_t index = next++; index < prompts.size(); index = next++) {
        generator.generate(prompts[index], options, [&](int64_t id) { lines.add(index, id); });
        lines.end(index);
      }
    } catch (...) {
      std::call_once(has_failed, [&] { failure = std::current_exception(); });
      ending.request_stop();
    }
  };
  std::vector<std::jthread> others(std::min<size_t>(streams, prompts.size()) - 1);
  for (std::jthread& thread : others) thread = std::jthread(serve_prompts);
  serve_prompts();
  others.clear();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

GeneratorOptions engine_options(const Arguments& arguments) {
  GeneratorOptions options = arguments.generation.engine;
  if (!arguments.generation.draft.empty()) options.draft = Model::load(arguments.generation.draft);
  return options;
}

void generate(const Arguments& arguments, const std::stop_token& interrupt) {
  // The load has as long as each prompt has.
  const TimeLimit limit(arguments.timeout_seconds);
  const Model model = limit.guard([&] { return Model::load(arguments.model); });
  ProtectedFiles::check(arguments, model);
  const GeneratorOptions options = generator_options(arguments);
  const Generator generator =
      limit.guard([&] { return Generator(model, session_options(arguments), options); });
  with_records(arguments, generator,
               [&] { generate_all(generator, options.streams, arguments, interrupt); });
}

}  // namespace troupe::cli
