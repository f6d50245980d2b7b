#include "server/chat/sequences.hpp"

#include <algorithm>
#include <atomic>

namespace troupe::server {
namespace {

// Thrown through the generator, which ends the sequence.
struct Enough : std::exception {};

// Turns one sequence's tokens into pieces, and knows when and why it ends.
class ChoiceReader {
 public:
  ChoiceReader(const TextRequest& request, const TokenIds& prompt) : request_(request) {
    if (!request.model.has_tokenizer()) return;
    reader_.emplace(request.model.tokenizer(), request.format, request.stop_strings,
                    request.continues_prompt ? std::span(prompt) : std::span<const int64_t>());
  }

  std::vector<core::AnswerPiece> read(int64_t token) {
    has_end_token_ = std::ranges::count(*request_.options.stop_ids, token) > 0;
    return reader_ && !has_end_token_ ? allowed_of(reader_->read(token)) : Pieces();
  }
  std::vector<core::AnswerPiece> finish() {
    return reader_ ? allowed_of(reader_->finish()) : Pieces();
  }

  bool wants_no_more() const { return has_surplus_call_ || stop_string() != nullptr; }

  Ending ending() const {
    using enum Ending::Reason;
    if (const std::string* stop = stop_string()) return {calls_ > 0 ? kCalls : kStopString, *stop};
    if (has_surplus_call_) return {kCalls};
    if (!has_end_token_ || (reader_ && reader_->ends_inside_call())) return {kLength};
    return {calls_ > 0 ? kCalls : kEndToken};
  }

 private:
  using Pieces = std::vector<core::AnswerPiece>;

  const std::string* stop_string() const { return reader_ ? reader_->stop_string() : nullptr; }

  Pieces allowed_of(Pieces pieces) {
    for (size_t i = 0; i < pieces.size(); ++i) {
      if (pieces[i].kind != core::AnswerPiece::Kind::kCallBegins) continue;
      has_surplus_call_ = ++calls_ > 1 && !request_.allows_several_calls;
      if (has_surplus_call_) pieces.resize(i);
    }
    return pieces;
  }

  const TextRequest& request_;
  std::optional<core::AnswerReader> reader_;
  int64_t calls_ = 0;
  bool has_end_token_ = false;
  bool has_surplus_call_ = false;
};

}  // namespace

Sequences::Sequences(const TextRequest& request, Generator generator, const Deadline& deadline,
                     Metrics& metrics, InTurn in_turn)
    : request_(request),
      generator_(std::move(generator)),
      metrics_(metrics),
      on_client_gone_(deadline.client_gone, [this] { stop_.request_stop(); }),
      deadline_{deadline.arrival, deadline.allowed, stop_.get_token()},
      thread_([this, in_turn = std::move(in_turn)] {
        noting_failure([&] { in_turn(deadline_, [&] { run_all(); }); });
        const std::scoped_lock lock(mutex_);
        are_done_ = true;
        changed_.notify_one();
      }) {}

void Sequences::run_all() {
  constexpr size_t kMostAtOnce = 16;
  std::atomic<size_t> next = 0;
  const auto take_turns = [&] {
    noting_failure([&] {
      for (size_t choice = next++; choice < request_.choice_count(); choice = next++) run(choice);
    });
  };
  std::vector<std::jthread> others(std::min(request_.choice_count(), kMostAtOnce) - 1);
  for (std::jthread& thread : others) thread = std::jthread(take_turns);
  take_turns();
}

void Sequences::run(size_t choice) {
  const TokenIds& prompt = request_.prompt_of(choice);
  GenerateOptions options = request_.options_for(choice, generator_.max_context());
  options.timeout = deadline_.time_left();
  options.stop = stop_.get_token();
  std::optional<core::TokenMasker> masker;
  if (request_.grammar) {
    masker.emplace(request_.model.token_trie(), *request_.grammar, *options.stop_ids,
                   request_.continues_prompt ? core::Decoded::kAfterPrompt : core::Decoded::kAlone);
    options.allow_tokens = std::bind_front(&core::TokenMasker::allow_tokens, &*masker);
  }
  ChoiceReader reader(request_, prompt);
  Metrics::TokenWatch watch(metrics_, deadline_.arrival);

  try {
    generator_.run(prompt, options, [&](const Token& token) {
      if (token.position < std::ssize(prompt)) return report({choice, token});
      watch.note(token);
      report({choice, token, reader.read(token.id)});
      if (reader.wants_no_more()) throw Enough();
    });
  } catch (const Enough&) {
    return report({.choice = choice, .ending = reader.ending()});
  }
  report({.choice = choice, .pieces = reader.finish(), .ending = reader.ending()});
}

void Sequences::report(Progress progress) {
  const std::scoped_lock lock(mutex_);
  news_.push_back(std::move(progress));
  changed_.notify_one();
}

void Sequences::noting_failure(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception&) {
    {
      const std::scoped_lock lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
    }
    stop_.request_stop();
  }
}

std::vector<Sequences::Progress> Sequences::take(Seconds patience) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, patience, [&] { return !news_.empty() || are_done_; });
  if (news_.empty() && failure_) std::rethrow_exception(failure_);
  return std::exchange(news_, {});
}

bool Sequences::have_ended() {
  const std::scoped_lock lock(mutex_);
  return are_done_ && news_.empty() && !failure_;
}

}  // namespace troupe::server
