#include "troupe/generator.hpp"

#include "api/bridge.hpp"
#include "formats/model_config.hpp"
#include "generation/token_source.hpp"
#include "views/chrome_trace.hpp"

namespace troupe {
namespace {

core::Completion completion_of(const TokenIds& prompt, const GenerateOptions& options,
                               const TokenIds& usual_stop_ids) {
  return {prompt,
          options.max_tokens,
          {options.temperature, options.top_k, options.top_p, options.seed},
          options.stop_ids.value_or(usual_stop_ids)};
}

}  // namespace

Generator::Generator(const Model& model, const SessionOptions& session,
                     const GeneratorOptions& options)
    : source_(core::guarded([&] {
        const core::LoadedModel& loaded = *core::Access::inner(model);
        core::GenerationLimits limits{options.max_context, options.streams};
        if (!loaded.file.empty()) limits.configured_context = core::configured_context(loaded.file);
        return std::make_shared<core::TokenSource>(loaded.program, core::inner(session), limits);
      })),
      stop_ids_(options.stop_ids) {}

bool Generator::accepts(const Model& model) {
  try {
    core::Decoder::of(core::Access::inner(model)->program);
    return true;
  } catch (const core::Error&) {
    return false;
  }
}

TokenIds Generator::generate(const TokenIds& prompt, const GenerateOptions& options,
                             std::function<void(int64_t)> on_token) const {
  return core::guarded([&] {
    core::Completion completion = completion_of(prompt, options, stop_ids_);
    completion.on_token = std::move(on_token);
    return source_->generate(completion, {options.timeout, options.stop});
  });
}

void Generator::check(const TokenIds& prompt, const GenerateOptions& options) const {
  core::guarded([&] { source_->check(completion_of(prompt, options, stop_ids_)); });
}

std::optional<int64_t> Generator::longest_context() const {
  return source_->longest_context();
}

void Generator::prepare() const {
  core::guarded([&] { source_->prepare(); });
}

Report Generator::report() const {
  return core::guarded([&] { return core::outer(source_->report()); });
}

void Generator::write_trace(const std::filesystem::path& path) const {
  core::guarded([&] { core::write_chrome_trace(path, core::AlignedTrace(source_->take_trace())); });
}

TokenIds read_stop_ids(const std::filesystem::path& model_file) {
  return core::guarded([&] { return core::configured_stop_ids(model_file); });
}

}  // namespace troupe
