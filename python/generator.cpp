#include "troupe/generator.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>

#include "python/bindings.hpp"
#include "python/interrupts.hpp"
#include "python/reports.hpp"

namespace troupe::python {
namespace {

// One generation, on a thread of its own so that Python can pull its tokens. Destroying it
// cancels the generation.
class TokenQueue {
 public:
  TokenQueue(std::shared_ptr<Generator> generator, TokenIds prompt, GenerateOptions options)
      : thread_([this, generator = std::move(generator), prompt = std::move(prompt),
                 options = std::move(options)](const std::stop_token& stop) mutable {
          options.stop = stop;
          try {
            generator->generate(prompt, options, [&](int64_t token) { push(token, stop); });
            end(nullptr);
          } catch (...) {
            end(std::current_exception());
          }
        }) {}

  // Whether take() has an answer, after waiting a little for one.
  bool wait() {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, kSignalPeriod, [&] { return !tokens_.empty() || has_ended_; });
  }

  // None at the end.
  std::optional<int64_t> take() {
    const std::scoped_lock lock(mutex_);
    if (tokens_.empty() && failure_) std::rethrow_exception(failure_);
    if (tokens_.empty()) return std::nullopt;
    const int64_t token = tokens_.front();
    tokens_.pop_front();
    changed_.notify_all();
    return token;
  }

  void run_ahead() {
    const std::scoped_lock lock(mutex_);
    runs_ahead_ = true;
    changed_.notify_all();
  }

 private:
  void push(int64_t token, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, stop, [&] { return tokens_.empty() || runs_ahead_; });
    tokens_.push_back(token);
    changed_.notify_all();
  }

  void end(std::exception_ptr failure) {
    const std::scoped_lock lock(mutex_);
    failure_ = std::move(failure);
    has_ended_ = true;
    changed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<int64_t> tokens_;
  bool runs_ahead_ = false;
  bool has_ended_ = false;
  std::exception_ptr failure_;
  std::jthread thread_;  // last, so that it is joined first
};

using KeptGenerator = Kept<Generator>;
using KeptQueue = Kept<TokenQueue>;

std::optional<int64_t> next_token(const KeptQueue& kept) {
  while (!without_gil([queue = kept.get()] { return queue->wait(); })) check_signals();
  return kept.get()->take();
}

std::unique_ptr<KeptGenerator> make_generator(const Model& model, const SessionOptions& session,
                                              int64_t max_context, int streams) {
  const GeneratorOptions options{.max_context = max_context, .streams = streams};
  return std::make_unique<KeptGenerator>(
      abandonably([=] { return std::make_shared<Generator>(model, session, options); }));
}

std::unique_ptr<KeptQueue> start_generation(const KeptGenerator& generator, TokenIds prompt,
                                            int64_t max_tokens, double temperature, int64_t top_k,
                                            double top_p, uint64_t seed, TokenIds stop_ids,
                                            std::optional<double> timeout) {
  GenerateOptions options{.max_tokens = max_tokens,
                          .temperature = temperature,
                          .top_k = top_k,
                          .top_p = top_p,
                          .seed = seed,
                          .stop_ids = std::move(stop_ids)};
  if (timeout) options.timeout.emplace(*timeout);
  return std::make_unique<KeptQueue>(
      std::make_shared<TokenQueue>(generator.get(), std::move(prompt), std::move(options)));
}

}  // namespace

void bind_generator(py::module_& module) {
  module.def("read_stop_ids", read_stop_ids);
  py::class_<KeptQueue>(module, "TokenQueue")
      .def("next", next_token)
      .def("run_ahead",
           [](const KeptQueue& queue) {
             if (queue.is_open()) queue.get()->run_ahead();
           })
      .def("close", &KeptQueue::close);
  py::class_<KeptGenerator>(module, "Generator")
      .def(py::init(&make_generator))
      .def("start", start_generation)
      .def("longest_context",
           [](const KeptGenerator& kept) { return kept.get()->longest_context(); })
      .def("report", report_of<KeptGenerator>)
      .def("close", &KeptGenerator::close);
}

}  // namespace troupe::python
