#include "generation/token_source.hpp"

#include <algorithm>
#include <cmath>

#include "base/numbers.hpp"
#include "generation/position_tables.hpp"

namespace troupe::core {
namespace {

GenerationLimits checked_limits(const GenerationLimits& limits) {
  constexpr int64_t kLongestContext = int64_t{1} << 30;
  constexpr int64_t kMostStreams = 4096;
  if (limits.max_context < 1 || limits.max_context > kLongestContext)
    throw InputError("max_context is {}, not from 1 to {}", limits.max_context, kLongestContext);
  if (limits.streams < 1 || limits.streams > kMostStreams)
    throw InputError("streams is {}, not from 1 to {}", limits.streams, kMostStreams);
  return limits;
}

std::optional<int64_t> longest_context_of(const Decoder& decoder, const LengthRegimes& regimes,
                                          const GenerationLimits& limits) {
  const int64_t beyond = limits.max_context + 1;
  int64_t longest = longest_in_position_tables(
      regimes.graph(), std::min(limits.configured_context.value_or(beyond), beyond));
  // Another regime begins by feeding all tokens at once. A single token fits any.
  if (decoder.takes_one_token && longest > 1) longest = regimes.around(2, longest).last;
  return longest < beyond ? std::optional(longest) : std::nullopt;
}

// KV caches grow in step with the context, so those of all streams take as much as one long one.
LaunchOptions planned_for(LaunchOptions options, int64_t context, int64_t streams) {
  options.shapes = token_loop_shapes(context * streams);
  return options;
}

void shorten_to_time_left(const RequestState& state, RequestOptions& options) {
  if (options.timeout) options.timeout = state.deadline - RequestState::Clock::now();
}

}  // namespace

// Holds one of the streams while it lives.
class TokenSource::Stream {
 public:
  // Takes the time that it waits off the timeout.
  Stream(TokenSource& source, RequestOptions& options) : source_(source) {
    const RequestState state(options);
    const auto is_free = [&] { return source.busy_streams_ < source.limits_.streams; };
    std::unique_lock lock(source.mutex_);
    if (!is_free()) {
      if (!source.stream_freed_.wait_until(lock, options.stop, state.deadline, is_free))
        throw state.why_it_gave_up();
      shorten_to_time_left(state, options);
    }
    ++source.busy_streams_;
  }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() {
    const std::scoped_lock lock(source_.mutex_);
    --source_.busy_streams_;
    source_.stream_freed_.notify_one();
  }

 private:
  TokenSource& source_;
};

TokenSource::TokenSource(const Program& model, LaunchOptions options,
                         const GenerationLimits& limits)
    : decoder_(Decoder::of(model)),
      limits_(checked_limits(limits)),
      on_warning_(options.on_warning),
      regimes_(model, decoder_, limits.max_context),
      longest_context_(longest_context_of(decoder_, regimes_, limits)),
      launcher_(
          std::make_shared<const Program>(token_loop(model, decoder_, regimes_.are_several())),
          planned_for(std::move(options), longest_context_.value_or(limits.max_context),
                      limits.streams)) {}

std::vector<int64_t> TokenSource::generate(const Completion& completion, RequestOptions options) {
  check(completion);
  if (completion.max_tokens == 0) return {};
  const Stream stream(*this, options);

  const int64_t length = std::ssize(completion.prompt);
  const int64_t room = longest_context_.value_or(limits_.max_context) - length;
  const int64_t end = length + std::min(completion.max_tokens, room);
  TokenRequest request = {completion.prompt, end, completion.sampling, completion.stop_ids};
  bool has_stopped = false;
  options.on_emit = [&](const Value& emitted) {
    ++request.first_trip;
    for (const int64_t token : to_integers(emitted.tensor())) {
      request.tokens.push_back(token);
      has_stopped = std::ranges::count(request.stop_ids, token) > 0;
      if (completion.on_token) completion.on_token(token);
    }
  };
  // What was sent joins the prompt, so it stands even if the new plan rounds differently.
  options.remainder = [&] {
    const bool has_ended = has_stopped || std::ssize(request.tokens) >= request.most_tokens;
    return has_ended ? std::nullopt : std::optional(request.inputs());
  };
  const RequestState state(options);
  while (!has_stopped && std::ssize(request.tokens) < end) {
    const LengthRegimes::Span regime = regimes_.around(std::ssize(request.tokens), end - 1);
    request.first_trip = 0;
    request.first_piece = regime.first;
    request.most_tokens = regime.last + 1;
    launcher_.run(request.inputs(), options);
    shorten_to_time_left(state, options);
  }
  if (!has_stopped && completion.max_tokens > room)
    on_warning_(fmt::format("generation ended at the model's longest context of {} tokens", end));
  return {request.tokens.begin() + length, request.tokens.end()};
}

void TokenSource::check(const Completion& completion) const {
  const int64_t length = std::ssize(completion.prompt);
  if (length == 0) throw InputError("the prompt is empty");
  for (const int64_t id : completion.prompt) {
    if (id < 0) throw InputError("the prompt's id {} is negative", id);
    if (decoder_.vocabulary && id >= *decoder_.vocabulary)
      throw InputError("the prompt's id {} is outside the vocabulary of {} ids", id,
                       *decoder_.vocabulary);
  }
  if (completion.max_tokens < 0) throw InputError("max_tokens is {}", completion.max_tokens);
  if (longest_context_ && length >= *longest_context_)
    throw LimitError("a prompt of {} tokens leaves no room in the model's longest context of {}",
                     length, *longest_context_);
  if (!longest_context_ && completion.max_tokens > limits_.max_context - length)
    throw LimitError("a prompt of {} tokens and {} new ones do not fit a max_context of {}", length,
                     completion.max_tokens, limits_.max_context);

  const auto& [temperature, top_k, top_p, seed] = completion.sampling;
  if (!std::isfinite(temperature) || temperature < 0)
    throw InputError("the temperature is {}, not a number from 0 up", temperature);
  if (top_k < 0) throw InputError("top_k is {}, not a number from 0 up", top_k);
  if (!(top_p > 0 && top_p <= 1)) throw InputError("top_p is {}, not above 0 and at most 1", top_p);
}

}  // namespace troupe::core
