#include "launcher/generation/token_source.hpp"

#include <algorithm>
#include <cmath>

#include "base/numbers.hpp"

namespace troupe::core {
namespace {

LaunchOptions planned_for(LaunchOptions options, const GenerationLimits& limits) {
  constexpr int64_t kLongestContext = int64_t{1} << 30;
  constexpr int64_t kMostStreams = 4096;
  if (limits.max_context < 1 || limits.max_context > kLongestContext)
    throw InputError("max_context is {}, not from 1 to {}", limits.max_context, kLongestContext);
  if (limits.streams < 1 || limits.streams > kMostStreams)
    throw InputError("streams is {}, not from 1 to {}", limits.streams, kMostStreams);
  // Caches grow in step with the context, so those of all streams take as much as one long one.
  options.shapes = token_loop_shapes(limits.max_context * limits.streams);
  return options;
}

}  // namespace

// Holds one of the streams while it lives.
class TokenSource::Stream {
 public:
  // Takes the time that it waits off the timeout.
  Stream(TokenSource& source, RequestOptions& options) : source_(source) {
    const Caller caller(options);
    const auto is_free = [&] { return source.busy_streams_ < source.limits_.streams; };
    std::unique_lock lock(source.mutex_);
    if (!is_free()) {
      if (!source.stream_freed_.wait_until(lock, options.stop, caller.deadline, is_free))
        throw caller.why_it_gave_up();
      if (options.timeout) options.timeout = caller.deadline - Caller::Clock::now();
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
      limits_(limits),
      launcher_(std::make_shared<const Program>(token_loop(model, decoder_)),
                planned_for(std::move(options), limits)) {}

std::vector<int64_t> TokenSource::generate(const Generation& generation, RequestOptions options) {
  check(generation);
  if (generation.max_tokens == 0) return {};
  const Stream stream(*this, options);

  TokenRequest request = {generation.prompt, std::ssize(generation.prompt) + generation.max_tokens,
                          generation.sampling, generation.stop_ids};
  bool has_ended = false;
  options.on_emit = [&](const Value& emitted) {
    ++request.first_trip;
    for (const int64_t token : to_integers(emitted.tensor())) {
      request.tokens.push_back(token);
      has_ended = std::ssize(request.tokens) >= request.most_tokens ||
                  std::ranges::count(request.stop_ids, token) > 0;
      if (generation.on_token) generation.on_token(token);
    }
  };
  // What was sent joins the prompt, so it stands even if the new plan rounds differently.
  options.remainder = [&] { return has_ended ? std::nullopt : std::optional(request.inputs()); };
  launcher_.run(request.inputs(), options);
  return {request.tokens.begin() + std::ssize(generation.prompt), request.tokens.end()};
}

void TokenSource::check(const Generation& generation) const {
  const int64_t length = std::ssize(generation.prompt);
  if (length == 0) throw InputError("the prompt is empty");
  for (const int64_t id : generation.prompt) {
    if (id < 0) throw InputError("the prompt's id {} is negative", id);
    if (decoder_.vocabulary && id >= *decoder_.vocabulary)
      throw InputError("the prompt's id {} is outside the vocabulary of {} ids", id,
                       *decoder_.vocabulary);
  }
  if (generation.max_tokens < 0) throw InputError("max_tokens is {}", generation.max_tokens);
  if (generation.max_tokens > limits_.max_context - length)
    throw LimitError("a prompt of {} tokens and {} new ones do not fit a max_context of {}", length,
                     generation.max_tokens, limits_.max_context);

  const auto& [temperature, top_k, top_p, seed] = generation.sampling;
  if (!std::isfinite(temperature) || temperature < 0)
    throw InputError("the temperature is {}, not a number from 0 up", temperature);
  if (top_k < 0) throw InputError("top_k is {}, not a number from 0 up", top_k);
  if (!(top_p > 0 && top_p <= 1)) throw InputError("top_p is {}, not above 0 and at most 1", top_p);
}

}  // namespace troupe::core
