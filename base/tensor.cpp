#include "base/tensor.hpp"

#include <cstring>

#include "base/error.hpp"

namespace troupe::core {

Tensor::Body* Tensor::make_body(ElementType type, const Shape& shape) {
  const int64_t size = shape.element_count();
  auto* body = new Body;
  body->references.store(1, std::memory_order_relaxed);
  body->type = type;
  body->size = size;
  body->data = body->inline_elements;
  body->shape = shape;
  return body;
}

// Delegating makes the destructor run if the buffer is refused.
Tensor::Tensor(ElementType type, const Shape& shape) : Tensor() {
  body_ = make_body(type, shape);
  if (type != kString && byte_size() <= kInlineBytes) return;
  body_->buffer =
      type == kString ? Buffer::allocate_strings(size()) : Buffer::allocate(byte_size());
  body_->data = body_->buffer->bytes().data();
}

Tensor::Tensor(ElementType type, const Shape& shape, const std::byte* data,
               std::shared_ptr<Buffer> buffer)
    : body_(make_body(type, shape)) {
  if (data != nullptr) body_->data = const_cast<std::byte*>(data);
  body_->buffer = std::move(buffer);
}

void Tensor::release() noexcept {
  // A sole owner races with nobody, and so skips the locked instruction.
  if (body_->references.load(std::memory_order_acquire) == 1 ||
      body_->references.fetch_sub(1, std::memory_order_acq_rel) == 1)
    delete body_;
}

Tensor Tensor::zeros(ElementType type, const Shape& shape) {
  Tensor tensor(type, shape);
  if (type != kString) std::memset(tensor.mutable_data(), 0, tensor.byte_size());
  return tensor;
}

Tensor Tensor::view(int64_t first, const Shape& shape) const {
  if (body_->data != body_->inline_elements)
    return {type(), shape, data() + first * size_of(type()), body_->buffer};
  Tensor copy(type(), shape);
  copy_elements(*this, first, copy, 0, copy.size());
  return copy;
}

Tensor Tensor::clone() const {
  Tensor copy(type(), shape());
  copy_elements(*this, 0, copy, 0, size());
  return copy;
}

bool Tensor::is_aligned() const {
  return reinterpret_cast<uintptr_t>(data()) % std::min(size_of(type()), sizeof(int64_t)) == 0;
}

Tensor Tensor::aligned() const {
  return is_aligned() ? *this : clone();
}

bool Tensor::is_exclusive() const {
  if (body_->references.load(std::memory_order_acquire) != 1) return false;
  if (body_->data == body_->inline_elements) return true;
  const bool alone = body_->buffer.use_count() == 1 && body_->buffer->writable();
  std::atomic_thread_fence(std::memory_order_acquire);  // use_count() is a relaxed load.
  return alone;
}

size_t Tensor::capacity() const {
  if (!body_->buffer) return byte_size();
  return body_->buffer->bytes().size() - (data() - body_->buffer->bytes().data());
}

bool operator==(const Tensor& a, const Tensor& b) {
  if (a.body_ == b.body_) return true;
  if (!a || !b || a.type() != b.type() || a.shape() != b.shape()) return false;
  if (a.size() == 0 || a.data() == b.data()) return true;
  if (a.type() == kString)
    return std::ranges::equal(a.elements<std::string>(), b.elements<std::string>());
  return std::memcmp(a.data(), b.data(), a.byte_size()) == 0;
}

void copy_elements(const Tensor& from, int64_t from_first, Tensor& to, int64_t to_first,
                   int64_t count) {
  if (count == 0) return;
  if (from.type() == kString) {
    std::copy_n(from.data<std::string>() + from_first, count,
                to.mutable_data<std::string>() + to_first);
    return;
  }
  const size_t width = size_of(from.type());
  std::memcpy(to.mutable_data() + to_first * width, from.data() + from_first * width,
              count * width);
}

std::string to_string(const Tensor& tensor) {
  return tensor ? fmt::format("{}{}", tensor.type(), tensor.shape()) : "none";
}

}  // namespace troupe::core
