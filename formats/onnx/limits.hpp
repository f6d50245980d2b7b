#pragma once

#include <cstddef>
#include <cstdint>

#include "base/error.hpp"

// What a model may ask for. docs/models.md states each of these.
namespace troupe::core::onnx {

// The limit of Protocol Buffers themselves. External data has none.
inline constexpr size_t kMaxFileBytes = (size_t{1} << 31) - 1;
inline constexpr size_t kMaxTextBytes = size_t{256} << 20;
// Of graphs in graphs, and of types in types. Reading and lowering recurse this deep.
inline constexpr int kMaxNesting = 64;
// Nodes, names, attributes and the entries of their lists; not the elements of tensors.
inline constexpr int64_t kMaxParts = 20'000'000;
// The same, in the copies of functions that calls with different attributes need.
inline constexpr int64_t kMaxCopiedParts = 2'000'000;
// Of all sparse tensors together, once they are dense.
inline constexpr int64_t kMaxSparseBytes = int64_t{2} << 30;

// Counts something that a small file could otherwise multiply without bound.
class Allowance {
 public:
  Allowance(int64_t limit, const char* what) : limit_(limit), what_(what) {}

  void spend(int64_t amount = 1) {
    if (amount > limit_ - spent_) throw LimitError("a model may have at most {} {}", limit_, what_);
    spent_ += amount;
  }

 private:
  int64_t limit_;
  const char* what_;
  int64_t spent_ = 0;
};

inline Allowance allowance_of_parts() {
  return {kMaxParts, "nodes, names and attribute values"};
}

// One level of recursion, counted in `depth` for as long as it lasts.
class NestingLevel {
 public:
  explicit NestingLevel(int& depth) : depth_(depth) {
    if (depth_ > kMaxNesting)
      throw LimitError("graphs and types may be nested at most {} deep", kMaxNesting);
    ++depth_;
  }
  NestingLevel(const NestingLevel&) = delete;
  NestingLevel& operator=(const NestingLevel&) = delete;
  ~NestingLevel() { --depth_; }

 private:
  int& depth_;
};

}  // namespace troupe::core::onnx
