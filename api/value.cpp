#include <fmt/format.h>

#include "api/bridge.hpp"
#include "base/numbers.hpp"
#include "compute/kernels/convert.hpp"

namespace troupe {
namespace {

core::ElementType inner_type(ElementType type) {
  return core::element_type_numbered(static_cast<int>(type));
}

std::string show_element(const core::Tensor& tensor, int64_t i) {
  switch (tensor.type()) {
    case core::kString:
      return fmt::format("{:?}", tensor.data<std::string>()[i]);
    case core::kBool:
      return tensor.data<bool>()[i] ? "true" : "false";
    case core::kUint64:
      return fmt::to_string(tensor.data<uint64_t>()[i]);
    case core::kFloat64:
      return fmt::to_string(tensor.data<double>()[i]);
    case core::kComplex64:
      return fmt::format("{}{:+}j", tensor.data<float>()[2 * i], tensor.data<float>()[2 * i + 1]);
    case core::kComplex128:
      return fmt::format("{}{:+}j", tensor.data<double>()[2 * i], tensor.data<double>()[2 * i + 1]);
    default:
      if (is_integer(tensor.type())) return fmt::to_string(integer_at(tensor, i));
      return fmt::to_string(static_cast<float>(number_at(tensor, i)));
  }
}

std::string show_list(int64_t count, int64_t most, core::FunctionRef<std::string(int64_t)> show) {
  std::string text;
  for (int64_t i = 0; i < std::min(count, most); ++i) text += (i > 0 ? ", " : "") + show(i);
  return "[" + text + (count > most ? ", ...]" : "]");
}

std::string show_tensor(const core::Tensor& tensor) {
  constexpr int64_t kMostShown = 12;
  const auto element = [&](int64_t i) { return show_element(tensor, i); };
  return fmt::format(
      "{} {}", tensor,
      tensor.rank() == 0 ? element(0) : show_list(tensor.size(), kMostShown, element));
}

}  // namespace

Tensor Tensor::copy_of(ElementType type, const Shape& shape, const void* elements, size_t count) {
  return core::guarded([&] {
    const core::Shape sizes(shape);
    if (std::cmp_not_equal(sizes.element_count(), count))
      throw core::InputError("{} elements do not fill the shape {}", count, sizes);
    const core::Tensor theirs(inner_type(type), sizes, static_cast<const std::byte*>(elements),
                              nullptr);
    return core::Access::outer(theirs.clone());
  });
}

Tensor Tensor::borrow(ElementType type, const Shape& shape, std::span<const std::byte> bytes,
                      std::shared_ptr<const void> owner) {
  return core::guarded([&] {
    if (type == ElementType::kString) throw core::InputError("strings cannot be borrowed");
    const core::Tensor tensor(inner_type(type), core::Shape(shape), bytes.data(),
                              core::Buffer::borrow(bytes, owner));
    if (tensor.byte_size() != bytes.size())
      throw core::InputError("{} takes {} bytes, not {}", tensor, tensor.byte_size(), bytes.size());
    return core::Access::outer(tensor.aligned());
  });
}

ElementType Tensor::type() const {
  return static_cast<ElementType>(tensor_->type());
}

Shape Tensor::shape() const {
  return {tensor_->shape().begin(), tensor_->shape().end()};
}

int64_t Tensor::size() const {
  return tensor_->size();
}

const void* Tensor::data_as(ElementType wanted) const {
  if (wanted != type())
    throw Error(Error::Kind::kInput,
                fmt::format("the tensor holds {}, not {}", to_string(type()), to_string(wanted)));
  return tensor_->data();
}

std::span<const std::byte> Tensor::bytes() const {
  if (type() == ElementType::kString)
    throw Error(Error::Kind::kInput, "strings have no plain bytes");
  return tensor_->bytes();
}

std::span<std::byte> Tensor::unshare() {
  if (tensor_.use_count() != 1 || !tensor_->is_exclusive())
    *this = core::guarded([&] { return core::Access::outer(tensor_->clone()); });
  const std::span<const std::byte> own = bytes();
  return {const_cast<std::byte*>(own.data()), own.size()};
}

Tensor Tensor::cast(ElementType type) const {
  return core::guarded([&] { return core::Access::outer(converted(*tensor_, inner_type(type))); });
}

bool operator==(const Tensor& a, const Tensor& b) {
  return *a.tensor_ == *b.tensor_;
}

std::string to_string(ElementType type) {
  return core::guarded([&] { return core::to_string(inner_type(type)); });
}

std::string to_string(const ValueType& type) {
  return core::guarded([&] { return core::to_string(core::inner(type)); });
}

std::string to_string(const Value& value) {
  constexpr int64_t kMostItemsShown = 4;
  if (const auto* tensor = std::get_if<Tensor>(&value))
    return show_tensor(core::Access::inner(*tensor));
  const auto* items = std::get_if<Sequence>(&value);
  if (items == nullptr) return "none";
  return fmt::format("sequence of {} {}", items->size(),
                     show_list(std::ssize(*items), kMostItemsShown, [&](int64_t i) {
                       return show_tensor(core::Access::inner((*items)[i]));
                     }));
}

}  // namespace troupe
