#include "cli/perform.hpp"

#include <cstdio>

#include <fmt/core.h>

#include "base/complaints.hpp"
#include "base/progress_bar.hpp"
#include "cli/interrupts.hpp"
#include "cli/time_limit.hpp"

namespace troupe::cli {
namespace {

// A file's name without its extension, or the last part of a folder's or of a name on the hub.
std::string usual_name(const std::filesystem::path& model) {
  if (std::error_code missing; std::filesystem::is_regular_file(model, missing))
    return model.stem();
  const std::filesystem::path whole = std::filesystem::absolute(model).lexically_normal();
  return whole.has_filename() ? whole.filename() : whole.parent_path().filename();
}

std::vector<server::NamedModel> served_models(const Arguments& arguments,
                                              const std::stop_token& interrupt) {
  const std::vector<std::string>& names = arguments.served_names;
  std::vector<server::NamedModel> models;
  models.reserve(arguments.served_models.size());
  for (const std::filesystem::path& model : arguments.served_models)
    models.push_back(
        {names.empty() ? usual_name(model) : names[models.size()], find_model(model, interrupt)});
  return models;
}

std::string plan_of(const Arguments& arguments, Format format) {
  const GenerationArguments& generation = arguments.generation;
  if (is_config_alone(arguments.model))
    return describe_plan_for_config(arguments.model, arguments.session, generation.engine, format);
  const Model model = Model::load(arguments.model);
  if (generation.plans_generation || generation.engine.max_context > 0 ||
      !generation.engine.kv_cache.empty())
    return describe_plan(model, arguments.session, generation.engine, format);
  return describe_plan(model, arguments.session, format);
}

}  // namespace

void perform(const std::string& command, Arguments& arguments, server::ServeOptions& serving) {
  const std::stop_token interrupt =
      command == "serve"    ? watch_for_interrupts(kFailed, serving.longest_drain())
      : command == "worker" ? watch_for_interrupts(0, std::chrono::seconds(arguments.drain_seconds))
                            : watch_for_interrupts(kFailed);
  const Format format = arguments.json  ? Format::kJson
                        : arguments.dot ? Format::kDot
                                        : Format::kText;
  arguments.session.program = std::filesystem::read_symlink("/proc/self/exe");
  arguments.session.on_warning = core::print_warning;
  arguments.session.on_worker_progress = [bars = core::ProgressBars()](const std::string& worker,
                                                                       int64_t done,
                                                                       int64_t total) mutable {
    bars.show("weights for " + worker, done, total);
  };
  arguments.model = TimeLimit(arguments.timeout_seconds).guard([&] {
    if (command == "plan") return find_plan_source(arguments.model, interrupt);
    return (command == "tokenize" ? find_text_source : find_model)(arguments.model, interrupt);
  });
  if (command == "keygen") make_key(arguments);
  if (command == "run") run(arguments, interrupt);
  if (command == "bench") bench(arguments, interrupt);
  if (command == "chat") chat(arguments, interrupt);
  if (command == "generate") generate(arguments, interrupt);
  if (command == "tokenize") tokenize(arguments);
  if (command == "serve")
    server::serve(served_models(arguments, interrupt), arguments.session, engine_options(arguments),
                  serving, interrupt);
  if (command == "worker") work(arguments, interrupt);
  if (command == "operators") fmt::print("{}", describe_operators());
  if (command == "plan") fmt::print("{}", plan_of(arguments, format));
  if (command == "inspect")
    fmt::print("{}", Model::load(arguments.model).inspect(arguments.session.shapes, format));
  if (std::fflush(stdout) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot write the output");
}

}  // namespace troupe::cli
