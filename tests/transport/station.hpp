#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "transport/bus.hpp"

namespace troupe::core {

inline constexpr const char* kAnyPort = "127.0.0.1:0";

inline Frames frames_of(const std::vector<std::string>& texts) {
  Frames frames;
  for (const std::string& text : texts) {
    const auto owner = std::make_shared<std::string>(text);
    frames.push_back({std::as_bytes(std::span(*owner)), owner});
  }
  return frames;
}

// A bus that keeps what happens to it, for a test to wait for.
class Station {
 public:
  // A message's frames joined by '|', or "lost: " and the reason.
  struct Event {
    PeerId peer;
    std::string text;
  };

  // `on_message` runs in the handler, after the event is kept.
  explicit Station(std::optional<std::string> listen = {},
                   std::function<void(const Event&)> on_message = {},
                   const Security& security = {.insecure = true})
      : on_message_(std::move(on_message)),
        bus({[this](PeerId peer, const Frames& frames) { receive(peer, frames); },
             [this](PeerId peer, const std::string& reason) { keep({peer, "lost: " + reason}); }},
            std::move(listen), security) {}

  Event next() {
    std::unique_lock lock(mutex_);
    if (!changed_.wait_for(lock, std::chrono::seconds(60), [&] { return !events_.empty(); }))
      throw std::runtime_error("no event came");
    Event event = std::move(events_.front());
    events_.pop_front();
    return event;
  }

 private:
  void receive(PeerId peer, const Frames& frames) {
    Event event{peer, {}};
    for (const Frame& frame : frames) {
      if (&frame != frames.data()) event.text += '|';
      event.text.append(reinterpret_cast<const char*>(frame.bytes.data()), frame.bytes.size());
    }
    keep(event);
    if (on_message_) on_message_(event);
  }

  void keep(const Event& event) {
    const std::scoped_lock lock(mutex_);
    events_.push_back(event);
    changed_.notify_all();
  }

  std::function<void(const Event&)> on_message_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Event> events_;

 public:
  Bus bus;  // last, because its handlers use the rest
};

// The message of what `action` throws.
inline std::string refusal_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const std::exception& error) {
    return error.what();
  }
  return "nothing was thrown";
}

}  // namespace troupe::core
