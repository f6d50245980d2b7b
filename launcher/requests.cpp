#include "launcher/requests.hpp"

#include "actors/actor.hpp"

namespace troupe::core {

std::vector<Value> Requests::run(Deployment& deployment, const std::vector<Value>& inputs,
                                 RequestState& state) {
  Request request{std::vector<Value>(output_count()), output_count() + 1};

  std::unique_lock lock(mutex_);
  if (!room_.wait_until(lock, state.options.stop, state.deadline,
                        [&] { return broken_ || live_.size() < kMostInFlight; }))
    throw state.why_it_gave_up();
  if (broken_) throw Error(*broken_);
  const RequestId id = ++highest_;
  const bool alone = live_.empty();
  live_[id] = &request;
  lock.unlock();

  const TraceSpan span(recorder_.if_on(), {TraceEvent::Kind::kRequest, "request", {}, {id}});
  try {
    const std::stop_callback on_stop(state.options.stop,
                                     [&] { on_failure(id, state.why_it_gave_up()); });
    start(deployment, id, inputs, alone ? Help::kSmallStages : Help::kNone);
    await(deployment, id, request, state);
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

void Requests::submit(Deployment& deployment, const std::vector<Value>& inputs,
                      const std::stop_token& stop, OnEnd on_end) {
  std::unique_lock lock(mutex_);
  const RequestId id = ++highest_;
  Request& request = *(submitted_[id] = std::make_unique<Request>());
  live_[id] = &request;
  request.outputs.resize(output_count());
  request.missing = output_count() + 1;
  request.on_end = std::move(on_end);
  request.start = clock_now();
  request.failure = broken_;
  if (broken_) return report_ends(std::move(lock));
  lock.unlock();
  try {
    const std::stop_callback on_stop(stop, [&] {
      on_failure(id, Cancelled("it was stopped"));
      deployment.cancel(LiveRequests{id});
    });
    start(deployment, id, inputs, Help::kEverything);
  } catch (const Error& error) {
    on_failure(id, error);
  }
}

void Requests::report_ends(std::unique_lock<std::mutex> lock) {
  while (!submitted_.empty()) {
    const Request& first = *submitted_.begin()->second;
    if (first.missing > 0 && !first.failure) return;
    const auto ended = submitted_.extract(submitted_.begin());
    live_.erase(ended.key());
    lock.unlock();

    Request& request = *ended.mapped();
    if (Recorder* recorder = recorder_.if_on())
      recorder->add({TraceEvent::Kind::kRequest, "step", {}, {ended.key()}}, request.start,
                    clock_now());
    request.on_end(request.missing > 0 ? Outcome(*request.failure) : std::move(request.outputs));
    lock.lock();
  }
}

void Requests::start(Deployment& deployment, RequestId id, const std::vector<Value>& inputs,
                     Help help) const {
  const FunctionWiring& entry = wiring_.functions[Program::kEntry];
  const Tag tag{id};
  std::map<WorkerId, std::vector<Packet>> batches;
  const auto add = [&](Packet packet) {
    batches[wiring_.worker_of(packet.to.unit)].push_back(std::move(packet));
  };
  send_continuation(entry, tag, {tag, kLauncherSite, 0, kForkBudget}, add);
  for (size_t i = 0; i < inputs.size(); ++i)
    for (const Slot& slot : entry.parameters[i]) add({tag, slot, inputs[i]});

  for (auto& [worker, packets] : batches) deployment.send(worker, std::move(packets), help);
}

void Requests::await(Deployment& deployment, RequestId id, Request& request, RequestState& state) {
  for (;;) {
    std::unique_lock lock(mutex_);
    const bool woken = request.changed.wait_until(lock, state.deadline, [&] {
      return request.failure || request.missing == 0 ||
             (!request.emitted.empty() && request.emitted.begin()->first <= state.next_emitted);
    });
    if (request.missing == 0) return;
    if (request.failure) throw Error(*request.failure);
    if (!woken || state.has_given_up()) throw state.why_it_gave_up();

    auto emitted = request.emitted.extract(request.emitted.begin());
    const bool is_repeat = emitted.key() < state.next_emitted;
    if (!is_repeat) ++state.next_emitted;
    lock.unlock();
    if (state.options.on_emit && !is_repeat)
      state.options.on_emit(std::move(emitted.mapped().second));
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

void Requests::on_packets(std::vector<Packet> packets) {
  std::unique_lock lock(mutex_);
  for (Packet& packet : packets) {
    const auto found = live_.find(packet.tag.request);
    if (found == live_.end()) continue;
    Request& request = *found->second;
    if (packet.to.index > 0 && packet.to.index <= std::ssize(request.outputs))
      request.outputs[packet.to.index - 1] = std::move(packet.value);
    if (--request.missing == 0) request.changed.notify_one();
  }
  report_ends(std::move(lock));
}

void Requests::on_failure(RequestId request, const Error& error) {
  std::unique_lock lock(mutex_);
  const auto found = live_.find(request);
  if (found == live_.end() || found->second->failure) return;
  found->second->failure = error;
  found->second->changed.notify_one();
  if (found->second->on_end)
    fail_all(ClusterError("a step failed: {}", error.what()), std::move(lock));
}

void Requests::on_emit(WorkerId from, RequestId request, int64_t index, Value value) {
  const std::scoped_lock lock(mutex_);
  const auto found = live_.find(request);
  if (found == live_.end()) return;
  found->second->emitted.emplace(index, std::pair(from, std::move(value)));
  found->second->changed.notify_one();
}

void Requests::on_broken(const Error& error) {
  fail_all(error, std::unique_lock(mutex_));
}

void Requests::fail_all(const Error& error, std::unique_lock<std::mutex> lock) {
  if (!broken_) broken_ = error;
  room_.notify_all();
  for (const auto& [id, request] : live_) {
    if (!request->failure) request->failure = error;
    request->changed.notify_one();
  }
  report_ends(std::move(lock));
}

}  // namespace troupe::core
