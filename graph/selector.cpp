#include "graph/selector.hpp"

#include "base/error.hpp"
#include "base/numbers.hpp"

namespace troupe::core {
namespace {

bool can_select(CallKind kind, ElementType type) {
  return kind == CallKind::kCondition ? type == kBool : is_integer(type);
}

[[noreturn]] void refuse_selector(CallKind kind, const std::string& selector) {
  if (kind == CallKind::kCondition) throw ModelError("the condition is {}, not one bool", selector);
  throw ModelError("the index is {}, not one integer", selector);
}

}  // namespace

size_t select_arm(CallKind kind, const Value& selector, size_t count) {
  const Tensor& tensor = selector.tensor();
  if (!tensor || tensor.size() != 1 || !can_select(kind, tensor.type()))
    refuse_selector(kind, to_string(selector));
  if (kind == CallKind::kCondition) return *tensor.data<uint8_t>() != 0 ? 0 : 1;
  const int64_t index = to_integer(tensor);
  const auto arms = static_cast<int64_t>(count);
  if (index < -arms || index >= arms)
    throw ModelError("index {} is out of range for {} functions", index, count);
  return index < 0 ? index + arms : index;
}

size_t select_arm(CallKind kind, const Value& selector, std::span<const Arm> arms) {
  if (kind == CallKind::kDirect) return 0;
  if (kind != CallKind::kClosure) return select_arm(kind, selector, arms.size());
  const Closure& closure = selector.closure();
  for (size_t arm = 0; arm < arms.size(); ++arm)
    if (arms[arm].closure_function == closure.function &&
        arms[arm].capture_count == std::ssize(closure.captures))
      return arm;
  throw ModelError(
      "the function, with {} arguments bound, does not take and return as many values "
      "as this call has",
      closure.captures.size());
}

std::optional<size_t> known_arm(CallKind kind, const Fact& selector, size_t count) {
  if (selector.kind == FactKind::kAny) return std::nullopt;
  if (!selector.is_tensor() || !can_select(kind, selector.type) ||
      differ(selector.shape.element_count(), 1))
    refuse_selector(kind, to_string(selector));
  if (!selector.value || selector.may_be_none) return std::nullopt;
  return select_arm(kind, selector.value, count);
}

}  // namespace troupe::core
