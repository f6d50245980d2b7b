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
#include "cli/spoken_text.hpp"
#include "cli/time_limit.hpp"

namespace troupe::cli {
namespace {

// A line for each prompt, in their order. A line's tokens wait until those before it have ended.
class TokenLines {
 public:
  explicit TokenLines(size_t count) : lines_(count) {}

  void add(size_t index, std::string_view text) {
    const std::scoped_lock lock(mutex_);
    lines_[index].unwritten += text;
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
      write_output(std::exchange(lines_[current_].unwritten, {}));
      if (!lines_[current_].has_ended) return;
    }
  }

  std::mutex mutex_;
  std::vector<Line> lines_;
  size_t current_ = 0;
};

struct GenerationJob {
  std::vector<TokenIds> prompts;
  GenerateOptions options;
  std::optional<Tokenizer> tokenizer;  // if they came as text
};

GenerationJob job_of(const Arguments& arguments) {
  const GenerationArguments& generation = arguments.generation;
  GenerationJob job = {generation.prompts, generation.applied_to({})};
  if (!job.options.stop_ids) job.options.stop_ids = read_stop_ids(arguments.model);
  if (arguments.timeout_seconds) job.options.timeout.emplace(*arguments.timeout_seconds);
  if (generation.texts.empty()) return job;
  const Tokenizer& tokenizer = job.tokenizer.emplace(Tokenizer::load(arguments.model));
  for (const std::string& text : generation.texts) job.prompts.push_back(tokenizer.encode(text));
  return job;
}

GeneratorOptions generator_options(const Arguments& arguments, const GenerationJob& job) {
  const int64_t longest = std::ssize(std::ranges::max(job.prompts, {}, &TokenIds::size));
  GeneratorOptions options = engine_options(arguments);
  if (options.max_context == 0) options.max_context = longest + job.options.max_tokens;
  if (options.streams == 0) options.streams = static_cast<int>(job.prompts.size());
  return options;
}

void generate_line(const Generator& generator, const GenerationJob& job, size_t index,
                   TokenLines& lines) {
  const TokenIds& prompt = job.prompts[index];
  std::optional<SpokenText> text;
  if (job.tokenizer)
    text.emplace(*job.tokenizer, job.options.stop_ids.value_or(TokenIds()), prompt);
  generator.generate(prompt, job.options, [&](int64_t id) {
    lines.add(index, text ? text->push(id) : fmt::format("{} ", id));
  });
  if (text) lines.add(index, text->finish());
  lines.end(index);
}

// Each stream takes the next prompt when it is free. The first failure ends them all.
void generate_all(const Generator& generator, int streams, GenerationJob job,
                  const std::stop_token& interrupt) {
  const std::vector<TokenIds>& prompts = job.prompts;
  const std::stop_source ending;
  const std::stop_callback on_interrupt(interrupt, [&] { ending.request_stop(); });
  job.options.stop = ending.get_token();

  TokenLines lines(prompts.size());
  std::atomic<size_t> next = 0;
  std::once_flag has_failed;
  std::exception_ptr failure;
  const auto serve_prompts = [&] {
    try {
      for (size_t index = next++; index < prompts.size(); index = next++)
        generate_line(generator, job, index, lines);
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
  const GenerationJob job = job_of(arguments);
  const GeneratorOptions options = generator_options(arguments, job);
  const Generator generator =
      limit.guard([&] { return Generator(model, session_options(arguments), options); });
  with_records(arguments, generator,
               [&] { generate_all(generator, options.streams, job, interrupt); });
}

}  // namespace troupe::cli
