#include "troupe/generator.hpp"

#include <limits>

#include "api/decoder_model.hpp"
#include "formats/model_config.hpp"
#include "generation/token_source.hpp"
#include "troupe/find_model.hpp"
#include "views/chrome_trace.hpp"

namespace troupe {
namespace {

core::Completion completion_of(const TokenIds& prompt, const GenerateOptions& options,
                               const TokenIds& usual_stop_ids) {
  if (options.logprobs.value_or(0) < 0) throw core::InputError("logprobs is {}", *options.logprobs);
  const int64_t usual_logprobs = options.prompt_logprobs ? 0 : core::Sampling::kNoLogprobs;
  return {.prompt = prompt,
          .max_tokens = options.max_tokens,
          .sampling = {.temperature = options.temperature,
                       .top_k = options.top_k,
                       .top_p = options.top_p,
                       .seed = options.seed,
                       .min_p = options.min_p,
                       .repetition_penalty = options.repetition_penalty,
                       .presence_penalty = options.presence_penalty,
                       .frequency_penalty = options.frequency_penalty,
                       .logprobs = options.logprobs.value_or(usual_logprobs)},
          .stop_ids = options.stop_ids.value_or(usual_stop_ids),
          .logit_bias = options.logit_bias,
          .allow_tokens = options.allow_tokens,
          .scores_prompt = options.prompt_logprobs};
}

}  // namespace

Generator::Generator(const Model& model, const SessionOptions& session,
                     const GeneratorOptions& options)
    : source_(core::guarded([&] {
        const auto draft =
            options.draft ? std::optional(core::decoder_of(*options.draft)) : std::nullopt;
        return std::make_shared<core::TokenSource>(core::decoder_of(model), core::inner(session),
                                                   core::settings_for(model, options), draft);
      })),
      stop_ids_(options.stop_ids) {}

bool Generator::accepts(const Model& model) {
  if (core::Access::inner(model)->step) return true;
  try {
    core::Decoder::of(core::Access::inner(model)->program);
    return true;
  } catch (const core::Error&) {
    return false;
  }
}

TokenIds Generator::generate(const TokenIds& prompt, const GenerateOptions& options,
                             std::function<void(int64_t)> on_token) const {
  const auto on_new_token = [&](const Token& token) {
    if (on_token && token.position >= std::ssize(prompt)) on_token(token.id);
  };
  return run(prompt, options, on_new_token);
}

TokenIds Generator::run(const TokenIds& prompt, const GenerateOptions& options,
                        std::function<void(const Token&)> on_token) const {
  return core::guarded([&] {
    core::Completion completion = completion_of(prompt, options, stop_ids_);
    completion.on_token = [&](const core::Token& token) {
      if (on_token)
        on_token({token.id, token.position, token.logprob, token.likeliest, token.cached_tokens});
    };
    return source_->generate(completion, {options.timeout, options.stop});
  });
}

void Generator::check(const TokenIds& prompt, const GenerateOptions& options) const {
  core::guarded([&] { source_->check(completion_of(prompt, options, stop_ids_)); });
}

std::optional<int64_t> Generator::longest_context() const {
  return source_->longest_context();
}

int64_t Generator::max_context() const {
  return source_->context();
}

bool Generator::runs_in_steps() const {
  return source_->runs_in_steps();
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

TokenIds read_stop_ids(const std::filesystem::path& model) {
  return core::guarded([&] { return core::configured_stop_ids(find_model(model)); });
}

GenerateOptions read_sampling(const std::filesystem::path& model) {
  const auto [sampling, suppressed_ids] =
      core::guarded([&] { return core::configured_sampling(find_model(model)); });
  GenerateOptions options = {.temperature = sampling.temperature,
                             .top_k = sampling.top_k,
                             .top_p = sampling.top_p,
                             .min_p = sampling.min_p,
                             .repetition_penalty = sampling.repetition_penalty};
  for (const int64_t id : suppressed_ids)
    options.logit_bias[id] = -std::numeric_limits<double>::infinity();
  return options;
}

}  // namespace troupe
