#include "base/value.hpp"

#include <variant>

#include "base/error.hpp"

namespace troupe::core {
namespace {

// What a small tensor and its place in a list take. Charging it stops endless growth.
constexpr size_t kBytesPerItem = 208;

}  // namespace

struct Value::Box {
  std::variant<Sequence, Closure> content;
  MemoryCharge charge;
  std::atomic<int32_t> references{1};
  Box* next_to_free = nullptr;
};

Value::Value(Sequence sequence) {
  MemoryCharge charge(sequence.items.capacity() * kBytesPerItem);
  box_ = new Box{std::move(sequence), std::move(charge)};
}

Value::Value(Closure closure) {
  MemoryCharge charge((closure.captures.size() + 1) * kBytesPerItem);
  box_ = new Box{std::move(closure), std::move(charge)};
}

void Value::retain() const {
  box_->references.fetch_add(1, std::memory_order_relaxed);
}

// Closures can nest a million deep, so they are freed from a list, not by recursion.
void Value::release() noexcept {
  Box* doomed = nullptr;
  const auto drop = [&](Value& value) {
    Box* box = std::exchange(value.box_, nullptr);
    if (box != nullptr && box->references.fetch_sub(1, std::memory_order_acq_rel) == 1)
      box->next_to_free = std::exchange(doomed, box);
  };
  drop(*this);
  while (doomed != nullptr) {
    Box* box = std::exchange(doomed, doomed->next_to_free);
    if (auto* closure = std::get_if<Closure>(&box->content))
      for (Value& capture : closure->captures) drop(capture);
    delete box;
  }
}

bool Value::is_sequence() const {
  return box_ != nullptr && std::holds_alternative<Sequence>(box_->content);
}

bool Value::is_closure() const {
  return box_ != nullptr && std::holds_alternative<Closure>(box_->content);
}

const Sequence& Value::sequence() const {
  if (!is_sequence()) throw ModelError("expected a sequence, got {}", *this);
  return std::get<Sequence>(box_->content);
}

const Closure& Value::closure() const {
  if (!is_closure()) throw ModelError("expected a function, got {}", *this);
  return std::get<Closure>(box_->content);
}

Value::Box& Value::own_sequence() {
  const Sequence& current = sequence();
  if (box_->references.load(std::memory_order_acquire) != 1) *this = Value(current);
  return *box_;
}

void Value::insert_item(int64_t position, Tensor item) {
  Box& box = own_sequence();
  auto& [type, items] = std::get<Sequence>(box.content);
  if (items.size() == items.capacity()) {
    const size_t room = 2 * items.size() + 4;
    box.charge.resize(room * kBytesPerItem);
    items.reserve(room);
  }
  type = item.type();
  items.insert(items.begin() + position, std::move(item));
}

void Value::erase_item(int64_t position) {
  std::vector<Tensor>& items = std::get<Sequence>(own_sequence().content).items;
  items.erase(items.begin() + position);
}

const void* Value::identity() const {
  return is_tensor() ? static_cast<const void*>(&tensor_.shape()) : box_;
}

bool operator==(const Value& a, const Value& b) {
  if (a.is_sequence() && b.is_sequence()) return a.sequence().items == b.sequence().items;
  return a.box_ == b.box_ && a.tensor_ == b.tensor_;
}

std::string to_string(const Value& value) {
  if (value.is_sequence()) return fmt::format("a sequence of {}", value.sequence().items.size());
  return value.is_closure() ? "a function" : to_string(value.tensor());
}

size_t byte_size(const Value& value) {
  if (value.is_tensor()) return value.tensor().byte_size();
  size_t bytes = 0;
  if (value.is_sequence())
    for (const Tensor& item : value.sequence().items) bytes += item.byte_size();
  return bytes;
}

}  // namespace troupe::core
