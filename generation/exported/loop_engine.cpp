#include "generation/exported/loop_engine.hpp"

#include <algorithm>

#include "generation/exported/token_loop.hpp"

namespace troupe::core {
namespace {

void shorten_to_time_left(const RequestState& state, RequestOptions& options) {
  if (options.timeout) options.timeout = state.deadline - RequestState::Clock::now();
}

}  // namespace

// Holds one of the streams while it lives.
class LoopEngine::Stream {
 public:
  // Takes the time that it waits off the timeout.
  Stream(LoopEngine& engine, RequestOptions& options) : engine_(engine) {
    const RequestState state(options);
    const auto is_free = [&] { return engine.busy_streams_ < engine.size_.streams; };
    std::unique_lock lock(engine.mutex_);
    if (!is_free()) {
      if (!engine.stream_freed_.wait_until(lock, options.stop, state.deadline, is_free))
        throw state.why_it_gave_up();
      shorten_to_time_left(state, options);
    }
    ++engine.busy_streams_;
  }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() {
    const std::scoped_lock lock(engine_.mutex_);
    --engine_.busy_streams_;
    engine_.stream_freed_.notify_one();
  }

 private:
  LoopEngine& engine_;
};

LoopEngine::LoopEngine(const GenerationPlan& plan, const LaunchOptions& options)
    : loop_(std::get<GenerationPlan::AsLoop>(plan.engine)),
      launcher_(plan.program, plan.planned_for(options)),
      size_(plan.sizes[launcher_.prepare()->shapes_passed_over()]) {}

void LoopEngine::check(const Completion& completion) const {
  if (completion.allow_tokens || completion.scores_prompt)
    throw InputError("{} needs a decoder that runs in steps, and this one cannot: {}",
                     completion.allow_tokens ? "a mask of allowed tokens" : "scoring the prompt",
                     loop_.reason);
}

std::vector<int64_t> LoopEngine::generate(const Completion& completion, int64_t end,
                                          RequestOptions options) {
  const Stream stream(*this, options);

  TokenRequest request = {completion, completion.prompt};
  bool has_stopped = false;
  options.on_emit = [&](const Value& emitted) {
    ++request.first_trip;
    if (emitted.tensor().size() == 0) return;
    const Token token =
        Token::in(emitted.tensor(), 0, std::ssize(request.tokens), completion.sampling);
    request.tokens.push_back(token.id);
    has_stopped = std::ranges::count(completion.stop_ids, token.id) > 0;
    if (completion.on_token) completion.on_token(token);
  };
  // What was sent joins the prompt, so it stands even if the new plan rounds differently.
  options.remainder = [&] {
    const bool has_ended = has_stopped || std::ssize(request.tokens) >= request.most_tokens;
    return has_ended ? std::nullopt : std::optional(request.inputs());
  };
  const RequestState state(options);
  while (!has_stopped && std::ssize(request.tokens) < end) {
    const LengthRegimes::Span regime = loop_.regimes->around(std::ssize(request.tokens), end - 1);
    request.first_trip = 0;
    request.first_piece = regime.first;
    request.most_tokens = regime.last + 1;
    launcher_.run(request.inputs(), options);
    shorten_to_time_left(state, options);
  }
  return {request.tokens.begin() + std::ssize(completion.prompt), request.tokens.end()};
}

}  // namespace troupe::core
