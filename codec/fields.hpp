#pragma once

#include <span>
#include <string>
#include <vector>

// clang-format off
#include "codec/kj_comparisons.hpp"
#include <capnp/message.h>
// clang-format on

#include "base/function_ref.hpp"
#include "base/tensor.hpp"
#include "codec/wire.capnp.h"

// The Cap'n Proto forms of what both plans and messages hold. Private to codec/.
namespace troupe::core::schema {

capnp::Data::Reader data_of(std::span<const std::byte> bytes);
capnp::Data::Reader data_of(const std::string& text);
std::string text_of(capnp::Data::Reader data);

template <class T>
kj::ArrayPtr<const T> array_of(const std::vector<T>& items) {
  return {items.data(), items.size()};
}

inline kj::ArrayPtr<const int64_t> array_of(const Shape& shape) {
  return {shape.begin(), shape.end()};
}

template <class T>
std::vector<T> vector_of(typename capnp::List<T>::Reader list) {
  std::vector<T> items;
  items.reserve(list.size());
  for (T item : list) items.push_back(item);
  return items;
}

Shape shape_of(capnp::List<int64_t>::Reader list);
void write_texts(capnp::List<capnp::Data>::Builder list, std::span<const std::string> texts);
std::vector<std::string> read_texts(capnp::List<capnp::Data>::Reader list);

// Leaves the elements out if `in_frames`.
void write_tensor(Tensor::Builder out, const core::Tensor& tensor, bool in_frames = false);
// `from_frames` gives the elements that were left out.
core::Tensor read_tensor(Tensor::Reader in,
                         FunctionRef<core::Tensor(ElementType, const Shape&)> from_frames);
core::Tensor read_tensor(Tensor::Reader in);

// The message's bytes, as a uint8 tensor.
core::Tensor flatten(capnp::MessageBuilder& message);
// Calls `read` on an aligned copy. Whatever is wrong with the bytes is a ClusterError.
void read_flat(std::span<const std::byte> bytes, FunctionRef<void(capnp::MessageReader&)> read);

}  // namespace troupe::core::schema
