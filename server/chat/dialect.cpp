#include "server/chat/dialect.hpp"

#include <chrono>
#include <random>

namespace troupe::server {

Dialect::Usage Dialect::usage_of(Choices choices) const {
  Usage usage;
  for (const Choice& choice : choices) {
    usage.made += std::ssize(choice.tokens);
    usage.reasoning += choice.reasoning_tokens;
    if (choice.index % request_.choices_per_prompt != 0) continue;
    usage.prompt += std::ssize(request_.prompt_of(choice.index));
    if (!choice.tokens.empty()) usage.cached += choice.tokens.front().cached_tokens;
  }
  return usage;
}

std::string random_id(size_t length) {
  constexpr std::string_view kLetters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
  thread_local std::mt19937_64 random = [] {
    std::random_device device;
    std::seed_seq seed = {device(), device(), device(), device()};
    return std::mt19937_64(seed);
  }();
  std::string id(length, ' ');
  for (char& letter : id) letter = kLetters[random() % kLetters.size()];
  return id;
}

int64_t unix_seconds() {
  return std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
}

std::string named_event(const std::string& type, const Json& members) {
  Json event = {{"type", type}};
  event.update(members);
  return "event: " + type + "\n" + event_of(event);
}

}  // namespace troupe::server
