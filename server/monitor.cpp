#include "server/monitor.hpp"

#include "base/memory.hpp"
#include "server/chat/language_model.hpp"
#include "server/embedding/text_encoder.hpp"

namespace troupe::server {
namespace {

constexpr double kMicrosecond = 1e-6;

const char* kind_of(const ServedModel& model) {
  if (const LanguageModel* decoder = model.language_model())
    return decoder->has_chat_template() ? "chat" : "completion";
  if (model.encoder() == nullptr) return "inference";
  return model.encoder()->purpose() == TextEncoder::Purpose::kEmbedding ? "embedding" : "reranking";
}

// All models have the same workers, once they have reached them.
std::vector<Report::Worker> workers_in(const std::vector<Report>& reports) {
  for (const Report& report : reports)
    if (!report.workers.empty()) return report.workers;
  return {};
}

int64_t pages_in_use(const Report& report) {
  const auto found = report.launcher.find("pages_in_use");
  return found == report.launcher.end() ? 0 : found->second;
}

// A request takes its turn after it is accepted, and gives it back before it is answered.
std::pair<int, int> running_and_waiting(ServedModel& model) {
  const int running = model.turns().taken();
  return {running, std::max(model.metrics().accepted - running, 0)};
}

void expose_model(Exposition& exposition, ServedModel& model, const Report& report,
                  bool is_closed) {
  const std::string label = Exposition::label("model", model.name());
  const auto add = [&](const char* name, const char* help, int64_t value) {
    exposition.add({name, "gauge", help}, label, value);
  };
  const auto [running, waiting] = running_and_waiting(model);
  add("troupe_ready", "1 while the model is ready.",
      is_closed || model.loader().obstacle() ? 0 : 1);
  add("troupe_requests_running", "Requests that the model is running.", running);
  add("troupe_requests_waiting", "Other accepted requests.", waiting);
  add("troupe_pages_in_use", "Pages of the KV cache that sequences hold.", pages_in_use(report));
  for (const Report::Worker& worker : report.workers)
    exposition.add({"troupe_worker_weight_bytes", "gauge", "The model's weights on a worker."},
                   label + "," + Exposition::label("worker", as_utf8(worker.address)),
                   worker.counts.at("weight_bytes"));
  model.metrics().expose_requests(exposition);
  model.metrics().expose_work(exposition);
}

void expose_worker(Exposition& exposition, const Report::Worker& worker) {
  const std::string label = Exposition::label("worker", as_utf8(worker.address));
  exposition.add({"troupe_worker_up", "gauge", "0 while a worker is lost."}, label,
                 worker.is_lost ? 0 : 1);
  if (worker.is_lost) return;
  exposition.add({"troupe_worker_resident_memory_bytes", "gauge", "Of a worker's process."}, label,
                 worker.counts.at("rss_bytes"));
  exposition.add({"troupe_worker_cpu_seconds_total", "counter", "Of a worker's process."}, label,
                 worker.counts.at("cpu_microseconds") * kMicrosecond);
}

Json status_of(ServedModel& model, const Report& report) {
  const std::optional<std::string> obstacle = model.loader().obstacle();
  const auto [running, waiting] = running_and_waiting(model);
  Json parts = Json::array();
  for (const Report::Worker& worker : report.workers)
    if (!worker.is_lost && worker.counts.at("weight_bytes") > 0)
      parts.push_back({{"worker", worker.address},
                       {"layers", worker.layers},
                       {"weight_bytes", worker.counts.at("weight_bytes")}});
  return {{"name", model.name()},
          {"kind", kind_of(model)},
          {"obstacle", obstacle ? Json(*obstacle) : Json()},
          {"running", running},
          {"waiting", waiting},
          {"pages_in_use", pages_in_use(report)},
          {"generated_tokens", model.metrics().generated_tokens()},
          {"parts", std::move(parts)}};
}

Json status_of(const Report::Worker& worker) {
  Json status = {{"address", worker.address}, {"is_lost", worker.is_lost}};
  for (const char* name : {"rss_bytes", "memory_bytes", "threads", "cpu_microseconds"})
    status[name] = worker.counts.at(name);
  return status;
}

}  // namespace

std::string Monitor::metrics(bool is_closed) {
  const Reports reports = latest_reports();
  Exposition exposition;
  auto report = reports.begin();
  for (ServedModel& model : models_) expose_model(exposition, model, *report++, is_closed);
  for (const Report::Worker& worker : workers_in(reports)) expose_worker(exposition, worker);
  unnamed_.expose_requests(exposition);
  exposition.add({"process_resident_memory_bytes", "gauge", "Resident memory of the server."}, "",
                 core::resident_bytes());
  return exposition.text();
}

Json Monitor::status() {
  const Reports reports = latest_reports();
  Json status = {
      {"version", TROUPE_VERSION}, {"models", Json::array()}, {"workers", Json::array()}};
  auto report = reports.begin();
  for (ServedModel& model : models_) status["models"].push_back(status_of(model, *report++));
  for (const Report::Worker& worker : workers_in(reports))
    status["workers"].push_back(status_of(worker));
  return status;
}

// A frozen worker takes seconds to count as lost, and the earlier reports must do until then.
Monitor::Reports Monitor::latest_reports() {
  constexpr std::chrono::milliseconds kPatience(500);
  std::unique_lock lock(mutex_);
  reports_.resize(std::ranges::distance(models_));
  if (!asking_.valid() || asking_.wait_for(Seconds(0)) == std::future_status::ready) {
    asked_ = Clock::now();
    asking_ = std::async(std::launch::async, [this] {
      Reports reports;
      for (const ServedModel& model : models_) reports.push_back(model.report());
      const std::scoped_lock updating(mutex_);
      reports_ = std::move(reports);
    });
  }
  const std::shared_future<void> asking = asking_;
  const Clock::time_point end = asked_ + kPatience;
  lock.unlock();
  asking.wait_until(end);
  lock.lock();
  return reports_;
}

}  // namespace troupe::server
