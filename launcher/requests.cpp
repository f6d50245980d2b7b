#include "launcher/requests.hpp"

#include "actors/actor.hpp"

namespace troupe::core {

std::vector<Value> Requests::run(Deployment& deployment, const std::vector<Value>& inputs,
                                 Caller& caller) {
  const size_t output_count = wiring_.sites[kLauncherSite].results.size();
  Request request{std::vector<Value>(output_count), output_count + 1};

  std::unique_lock lock(mutex_);
  if (!room_.wait_until(lock, caller.options.stop, caller.deadline,
                        [&] { return broken_ || live_.size() < kMostInFlight; }))
    throw caller.why_it_gave_up();
  if (broken_) throw Error(*broken_);
  const RequestId id = ++highest_;
  const bool alone = live_.empty();
  live_[id] = &request;
  lock.unlock();

  const TraceSpan span(recorder_.if_on(), {TraceEvent::Kind::kRequest, "request", {}, {id}});
  try {
    const std::stop_callback on_stop(caller.options.stop,
                                     [&] { on_failure(id, caller.why_it_gave_up()); });
    start(deployment, id, inputs, alone);
    await(deployment, id, request, caller);
  } catch (const Error& error) {
    recorder_.add_failure(error.what(), id);
    deployment.cancel(end(id));
    throw;
  } catch (...) {
    deployment.cancel(end(id));
    throw;
  }
  lock.lock();
  live_.erase(id);
  room_.notify_one();
  return std::move(request.outputs);
}

void Requests::start(Deployment& deployment, RequestId id, const std::vector<Value>& inputs,
                     bool alone) const {
  const FunctionWiring& entry = wiring_.functions[Program::kEntry];
  const Tag tag{id};
  std::map<WorkerId, std::vector<Token>> batches;
  const auto add = [&](Token token) {
    batches[wiring_.worker_of(token.to.unit)].push_back(std::move(token));
  };
  send_continuation(entry, tag, {tag, kLauncherSite, 0, kForkBudget}, add);
  for (size_t i = 0; i < inputs.size(); ++i)
    for (const Slot& slot : entry.parameters[i]) add({tag, slot, inputs[i]});

  for (auto& [worker, tokens] : batches) deployment.send(worker, std::move(tokens), alone);
}

void Requests::await(Deployment& deployment, RequestId id, Request& request, Caller& caller) {
  for (;;) {
    std::unique_lock lock(mutex_);
    const bool woken = request.changed.wait_until(lock, caller.deadline, [&] {
      return request.failure || request.missing == 0 ||
             (!request.emitted.empty() && request.emitted.begin()->first <= caller.next_emitted);
    });
    if (request.missing == 0) return;
    if (request.failure) throw Error(*request.failure);
    if (!woken || caller.has_given_up()) throw caller.why_it_gave_up();

    auto emitted = request.emitted.extract(request.emitted.begin());
    const bool is_repeat = emitted.key() < caller.next_emitted;
    if (!is_repeat) ++caller.next_emitted;
    lock.unlock();
    if (caller.options.on_emit && !is_repeat)
      caller.options.on_emit(std::move(emitted.mapped().second));
    deployment.taken(emitted.mapped().first, id, emitted.key());
  }
}

std::optional<Error> Requests::broken() {
  const std::scoped_lock lock(mutex_);
  return broken_;
}

LiveRequests Requests::end(RequestId id) {
  const std::scoped_lock lock(mutex_);
  live_.erase(id);
  room_.notify_one();
  LiveRequests requests{highest_};
  for (const auto& [live, request] : live_) requests.live.push_back(live);
  return requests;
}

void Requests::on_tokens(std::vector<Token> tokens) {
  const std::scoped_lock lock(mutex_);
  for (Token& token : tokens) {
    const auto found = live_.find(token.tag.request);
    if (found == live_.end()) continue;
    Request& request = *found->second;
    if (token.to.index > 0 && token.to.index <= std::ssize(request.outputs))
      request.outputs[token.to.index - 1] = std::move(token.value);
    if (--request.missing == 0) request.changed.notify_one();
  }
}

void Requests::on_failure(RequestId request, const Error& error) {
  const std::scoped_lock lock(mutex_);
  const auto found = live_.find(request);
  if (found == live_.end() || found->second->failure) return;
  found->second->failure = error;
  found->second->changed.notify_one();
}

void Requests::on_emit(WorkerId from, RequestId request, int64_t index, Value value) {
  const std::scoped_lock lock(mutex_);
  const auto found = live_.find(request);
  if (found == live_.end()) return;
  found->second->emitted.emplace(index, std::pair(from, std::move(value)));
  found->second->changed.notify_one();
}

void Requests::on_broken(const Error& error) {
  const std::scoped_lock lock(mutex_);
  if (!broken_) broken_ = error;
  room_.notify_all();
  for (const auto& [id, request] : live_) {
    if (!request->failure) request->failure = error;
    request->changed.notify_one();
  }
}

}  // namespace troupe::core
