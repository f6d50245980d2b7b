#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <mutex>
#include <optional>

namespace troupe::server {

// Bounds the memory of bodies that have not all come, and of answers that have not all gone. Beyond
// the bound, the transfers that have stalled longest are cut, so slow clients keep nobody out.
class Backlog {
 public:
  // One connection's part of it.
  class Share {
   public:
    // `cut` may be called on any thread, and must have the bytes released soon.
    Share(Backlog& backlog, std::function<void()> cut) : backlog_(backlog), cut_(std::move(cut)) {}
    Share(const Share&) = delete;
    ~Share() { hold(0); }

    void hold(size_t bytes);
    void count_moved(size_t bytes) { moved_ += bytes; }

   private:
    friend Backlog;

    Backlog& backlog_;
    const std::function<void()> cut_;
    size_t moved_ = 0;  // since it last went to the back
    size_t bytes_ = 0;
    std::optional<std::list<Share*>::iterator> entry_;
    bool is_idle_ = true;  // only its owner reads this, which saves most requests the lock
  };

  // So many transfers always fit, whatever their sizes; more do while they take no more memory
  // than that many of the largest bodies.
  Backlog(size_t transfers, size_t largest_body)
      : assured_transfers_(transfers), most_bytes_(transfers * largest_body) {}

 private:
  void remove(Share& share);

  const size_t assured_transfers_;
  const size_t most_bytes_;
  std::mutex mutex_;
  std::list<Share*> shares_;  // the longest stalled first
  size_t bytes_ = 0;
};

}  // namespace troupe::server
