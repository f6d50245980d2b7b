#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/buffer.hpp"
#include "base/element_type.hpp"
#include "base/shape.hpp"

namespace troupe::core {

// A dense row-major array. Copies share the elements; only whoever made a tensor, or holds it
// alone, may write to it. A default-constructed tensor is null, and has no properties.
class Tensor {
 public:
  // Elements up to this size live beside the shape, so a scalar costs one allocation.
  static constexpr size_t kInlineBytes = 32;

  Tensor() = default;
  // Uninitialised, except that strings are empty.
  Tensor(ElementType type, const Shape& shape);
  // Elements at `data`, which lies in `buffer`. With a null buffer, the caller keeps them alive.
  Tensor(ElementType type, const Shape& shape, const std::byte* data,
         std::shared_ptr<Buffer> buffer);

  static Tensor zeros(ElementType type, const Shape& shape);

  template <class T>
  static Tensor of(const Shape& shape, const std::vector<T>& elements) {
    Tensor tensor(kTypeOf<T>, shape);
    std::copy_n(elements.begin(), tensor.size(), tensor.mutable_data<T>());
    return tensor;
  }

  template <class T>
  static Tensor list(const std::vector<T>& elements) {
    return of<T>({std::ssize(elements)}, elements);
  }

  template <class T>
  static Tensor scalar(T element) {
    Tensor tensor(kTypeOf<T>, {});
    *tensor.mutable_data<T>() = std::move(element);
    return tensor;
  }

  Tensor(const Tensor& other) : body_(other.body_) {
    if (body_ != nullptr) body_->references.fetch_add(1, std::memory_order_relaxed);
  }
  Tensor(Tensor&& other) noexcept : body_(std::exchange(other.body_, nullptr)) {}
  Tensor& operator=(Tensor other) noexcept {
    std::swap(body_, other.body_);
    return *this;
  }
  ~Tensor() {
    if (body_ != nullptr) release();
  }

  explicit operator bool() const { return body_ != nullptr; }
  ElementType type() const { return body_->type; }
  const Shape& shape() const { return body_->shape; }
  int64_t rank() const { return body_->shape.rank(); }
  // A negative axis counts from the end.
  int64_t dim(int64_t axis) const { return body_->shape[axis < 0 ? axis + rank() : axis]; }
  int64_t size() const { return body_->size; }
  size_t byte_size() const { return body_->size * size_of(body_->type); }
  const std::shared_ptr<Buffer>& buffer() const { return body_->buffer; }

  template <class T = std::byte>
  const T* data() const {
    return reinterpret_cast<const T*>(body_->data);
  }
  template <class T = std::byte>
  T* mutable_data() {
    return reinterpret_cast<T*>(body_->data);
  }
  template <class T>
  std::span<const T> elements() const {
    return {data<T>(), static_cast<size_t>(size())};
  }
  template <class T>
  std::span<T> mutable_elements() {
    return {mutable_data<T>(), static_cast<size_t>(size())};
  }
  std::span<const std::byte> bytes() const { return {body_->data, byte_size()}; }

  // The same elements under another shape of equal size. Like view(), it is for reading: a tensor
  // of a few bytes holds them inline, and is copied.
  Tensor reshaped(const Shape& shape) const { return view(0, shape); }
  // The elements from `first` on, as many as `shape` holds.
  Tensor view(int64_t first, const Shape& shape) const;
  Tensor clone() const;

  // A weight inside a file may start at any byte. This is a copy if it does, else the tensor.
  Tensor aligned() const;
  bool is_aligned() const;

  // Whether nothing else can see the elements, so that they may be overwritten.
  bool is_exclusive() const;
  // The bytes from data() to the end of the buffer.
  size_t capacity() const;

  // The same type, shape and bits.
  friend bool operator==(const Tensor& a, const Tensor& b);

 private:
  struct Body {
    std::atomic<int32_t> references;
    ElementType type;
    int64_t size;
    std::byte* data;
    std::shared_ptr<Buffer> buffer;
    Shape shape;
    alignas(16) std::byte inline_elements[kInlineBytes];
  };

  static Body* make_body(ElementType type, const Shape& shape);
  void release() noexcept;

  Body* body_ = nullptr;
};

// Copies `count` elements, strings included, between tensors of one type.
void copy_elements(const Tensor& from, int64_t from_first, Tensor& to, int64_t to_first,
                   int64_t count);

// Such as "float32[2,3]".
std::string to_string(const Tensor& tensor);

}  // namespace troupe::core
