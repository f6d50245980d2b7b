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
            generator->run(prompt, options, [&](const Token& token) { push(token, stop); });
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
  std::optional<Token> take() {
    const std::scoped_lock lock(mutex_);
    if (tokens_.empty() && failure_) std::rethrow_exception(failure_);
    if (tokens_.empty()) return std::nullopt;
    Token token = std::move(tokens_.front());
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
  void push(const Token& token, const std::stop_token& stop) {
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
  std::deque<Token> tokens_;
  bool runs_ahead_ = false;
  bool has_ended_ = false;
  std::exception_ptr failure_;
  std::jthread thread_;  // last, so that it is joined first
};

using KeptGenerator = Kept<Generator>;
using KeptQueue = Kept<TokenQueue>;

std::optional<Token> next_token(const KeptQueue& kept) {
  while (!without_gil([queue = kept.get()] { return queue->wait(); })) check_signals();
  return kept.get()->take();
}

std::unique_ptr<KeptGenerator> make_generator(const Model& model, const SessionOptions& session,
                                              const GeneratorOptions& options) {
  return std::make_unique<KeptGenerator>(
      abandonably([=] { return std::make_shared<Generator>(model, session, options); }));
}

std::unique_ptr<KeptQueue> start_generation(const KeptGenerator& generator, TokenIds prompt,
                                            GenerateOptions options) {
  return std::make_unique<KeptQueue>(
      std::make_shared<TokenQueue>(generator.get(), std::move(prompt), std::move(options)));
}

void allow_only(GenerateOptions& options, TokenIds ids) {
  options.allow_tokens = [ids = std::move(ids)](std::span<const int64_t>,
                                                std::span<uint32_t> allowed) {
    constexpr int64_t kBits = 32;
    for (const int64_t id : ids) {
      if (id < 0 || id / kBits >= std::ssize(allowed))
        throw Error(Error::Kind::kInput,
                    "the allowed id " + std::to_string(id) + " is outside the vocabulary");
      allowed[id / kBits] |= uint32_t{1} << id % kBits;
    }
  };
}

void bind_generation_options(py::module_& module) {
  py::class_<GeneratorOptions>(module, "GeneratorOptions")
      .def(py::init())
      .def_readwrite("max_context", &GeneratorOptions::max_context)
      .def_readwrite("streams", &GeneratorOptions::streams)
      .def_readwrite("kv_cache", &GeneratorOptions::kv_cache)
      .def_readwrite("speculation", &GeneratorOptions::speculation)
      .def_readwrite("draft", &GeneratorOptions::draft);
  py::class_<GenerateOptions>(module, "GenerateOptions")
      .def(py::init())
      .def_readwrite("max_tokens", &GenerateOptions::max_tokens)
      .def_readwrite("temperature", &GenerateOptions::temperature)
      .def_readwrite("top_k", &GenerateOptions::top_k)
      .def_readwrite("top_p", &GenerateOptions::top_p)
      .def_readwrite("min_p", &GenerateOptions::min_p)
      .def_readwrite("repetition_penalty", &GenerateOptions::repetition_penalty)
      .def_readwrite("presence_penalty", &GenerateOptions::presence_penalty)
      .def_readwrite("frequency_penalty", &GenerateOptions::frequency_penalty)
      .def_readwrite("logit_bias", &GenerateOptions::logit_bias)
      .def_readwrite("seed", &GenerateOptions::seed)
      .def_readwrite("stop_ids", &GenerateOptions::stop_ids)
      .def_readwrite("logprobs", &GenerateOptions::logprobs)
      .def_readwrite("prompt_logprobs", &GenerateOptions::prompt_logprobs)
      .def("set_timeout",
           [](GenerateOptions& options, double seconds) { options.timeout.emplace(seconds); })
      .def("allow_only", allow_only);
  py::class_<Token>(module, "Token")
      .def_readonly("id", &Token::id)
      .def_readonly("position", &Token::position)
      .def_readonly("logprob", &Token::logprob)
      .def_readonly("likeliest", &Token::likeliest);
}

}  // namespace

void bind_generator(py::module_& module) {
  module.def("read_stop_ids", read_stop_ids);
  bind_generation_options(module);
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
      .def("max_context", [](const KeptGenerator& kept) { return kept.get()->max_context(); })
      .def("runs_in_steps", [](const KeptGenerator& kept) { return kept.get()->runs_in_steps(); })
      .def("report", report_of<KeptGenerator>)
      .def("close", &KeptGenerator::close);
}

}  // namespace troupe::python
