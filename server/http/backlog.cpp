#include "server/http/backlog.hpp"

#include <utility>

namespace troupe::server {
namespace {

// Any connection may hold this much, as it may for a head. To move less is to stall.
constexpr size_t kFewBytes = 16 << 10;

}  // namespace

void Backlog::Share::hold(size_t bytes) {
  const bool holds_little = bytes <= kFewBytes;
  if (std::exchange(is_idle_, holds_little) && holds_little) return;
  const std::scoped_lock lock(backlog_.mutex_);
  if (holds_little) return backlog_.remove(*this);

  std::list<Share*>& shares = backlog_.shares_;
  if (moved_ > kFewBytes) backlog_.remove(*this);
  if (!entry_) {
    entry_ = shares.insert(shares.end(), this);
    moved_ = 0;
  }
  backlog_.bytes_ += bytes - std::exchange(bytes_, bytes);
  while (backlog_.bytes_ > backlog_.most_bytes_ && shares.size() > backlog_.assured_transfers_) {
    Share& stalled = *shares.front();
    backlog_.remove(stalled);
    stalled.cut_();
  }
}

void Backlog::remove(Share& share) {
  if (share.entry_) shares_.erase(*share.entry_);
  share.entry_.reset();
  bytes_ -= std::exchange(share.bytes_, 0);
}

}  // namespace troupe::server
