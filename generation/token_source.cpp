#include "generation/token_source.hpp"

#include <algorithm>

#include "generation/exported/loop_engine.hpp"
#include "generation/steps/step_engine.hpp"

namespace troupe::core {
namespace {

void expect_steps(const GenerationPlan& plan, std::string_view which) {
  if (const auto* loop = std::get_if<GenerationPlan::AsLoop>(&plan.engine))
    throw InputError("a draft needs decoders that run in steps, and {} cannot: {}", which,
                     loop->reason);
}

std::unique_ptr<Engine> draft_engine(DecoderModel draft, const GenerationPlan& target,
                                     const LaunchOptions& options) {
  // Models that share a tokenizer may still pad their vocabularies differently.
  constexpr int64_t kMostPadding = 1024;
  expect_steps(target, "the model");
  const LaunchOptions here = {.threads = options.threads,
                              .weights = options.weights,
                              .cache = options.cache,
                              .on_warning = options.on_warning};
  const GenerationPlan::Size size = target.sizes.front();
  const GenerationPlan plan = GenerationPlan::of(draft, {size.context, size.streams}, here);
  expect_steps(plan, "the draft model");
  if (std::abs(plan.vocabulary.value() - target.vocabulary.value()) > kMostPadding)
    throw InputError("the draft model has a vocabulary of {} ids, and the model one of {}",
                     plan.vocabulary.value(), target.vocabulary.value());
  return std::make_unique<StepEngine>(plan, here, false, nullptr);
}

}  // namespace

TokenSource::TokenSource(DecoderModel model, const LaunchOptions& options,
                         const GenerationSettings& settings, std::optional<DecoderModel> draft)
    : on_warning_(options.on_warning) {
  if (draft && !settings.speculates)
    throw InputError("a draft model is of no use without speculation");
  const GenerationPlan plan = GenerationPlan::of(model, settings, options);
  vocabulary_ = plan.vocabulary;
  longest_context_ = plan.longest_context;
  runs_in_steps_ = std::holds_alternative<GenerationPlan::InSteps>(plan.engine);
  std::unique_ptr<Engine> drafter = draft ? draft_engine(*draft, plan, options) : nullptr;
  if (runs_in_steps_)
    engine_ = std::make_unique<StepEngine>(plan, options, settings.speculates, std::move(drafter));
  else
    engine_ = std::make_unique<LoopEngine>(plan, options);
}

std::optional<int64_t> TokenSource::longest_context() const {
  return longest_context_ <= context() ? longest_context_ : std::nullopt;
}

void TokenSource::check(const Completion& completion) const {
  completion.check(vocabulary_);
  engine_->check(completion);
  const int64_t length = std::ssize(completion.prompt);
  const std::optional<int64_t> longest = longest_context();
  const bool only_scores = completion.scores_prompt && completion.max_tokens == 0;
  if (longest && length >= *longest + static_cast<int>(only_scores))
    throw LimitError("a prompt of {} tokens leaves no room in the model's longest context of {}",
                     length, *longest);
  if (!longest && completion.max_tokens > context() - length)
    throw LimitError("a prompt of {} tokens and {} new ones do not fit a max_context of {}", length,
                     completion.max_tokens, context());
}

std::vector<int64_t> TokenSource::generate(const Completion& completion, RequestOptions options) {
  check(completion);
  const int64_t length = std::ssize(completion.prompt);
  const int64_t room = context() - length;
  const int64_t end = length + std::clamp<int64_t>(room, 0, completion.max_tokens);
  if (end == (completion.scores_prompt ? 1 : length)) return {};

  std::vector<int64_t> tokens = engine_->generate(completion, end, std::move(options));
  const bool has_stopped =
      !tokens.empty() && std::ranges::count(completion.stop_ids, tokens.back()) > 0;
  if (!has_stopped && completion.max_tokens > room)
    on_warning_(fmt::format("generation ended at the model's longest context of {} tokens", end));
  return tokens;
}

}  // namespace troupe::core
