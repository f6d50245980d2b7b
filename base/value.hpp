#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "base/memory.hpp"
#include "base/tensor.hpp"

namespace troupe::core {

struct Sequence {
  ElementType type = kUndefined;  // of the items; an empty sequence read from a file has none
  std::vector<Tensor> items;
};

struct Closure;

// What flows along an arrow: a tensor, a sequence, a closure, or none. An optional is what it
// holds, or else none; so is an omitted input.
class Value {
 public:
  Value() = default;
  Value(Tensor tensor) : tensor_(std::move(tensor)) {}
  Value(Sequence sequence);
  Value(Closure closure);

  Value(const Value& other) : tensor_(other.tensor_), box_(other.box_) {
    if (box_ != nullptr) retain();
  }
  Value(Value&& other) noexcept
      : tensor_(std::move(other.tensor_)), box_(std::exchange(other.box_, nullptr)) {}
  Value& operator=(Value other) noexcept {
    tensor_ = std::move(other.tensor_);
    std::swap(box_, other.box_);
    return *this;
  }
  ~Value() {
    if (box_ != nullptr) release();
  }

  bool is_none() const { return !tensor_ && box_ == nullptr; }
  bool is_tensor() const { return static_cast<bool>(tensor_); }
  bool is_sequence() const;
  bool is_closure() const;

  // Null unless is_tensor().
  const Tensor& tensor() const { return tensor_; }
  Tensor& tensor() { return tensor_; }
  // These throw for another kind of value.
  const Sequence& sequence() const;
  const Closure& closure() const;

  // These change a sequence in place if this value alone holds it, and else a copy.
  void insert_item(int64_t position, Tensor item);
  void erase_item(int64_t position);

  // The same for copies of one value, and for no other that is alive.
  const void* identity() const;

  friend bool operator==(const Value& a, const Value& b);

 private:
  struct Box;

  void retain() const;
  void release() noexcept;
  Box& own_sequence();

  Tensor tensor_;
  Box* box_ = nullptr;
};

// A function with its leading arguments bound.
struct Closure {
  int32_t function;  // its index in the program as imported, which specialisation preserves
  std::vector<Value> captures;
};

std::string to_string(const Value& value);

// The bytes of the tensors in a tensor or sequence.
size_t byte_size(const Value& value);

}  // namespace troupe::core
