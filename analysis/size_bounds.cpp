#include "analysis/size_bounds.hpp"

#include <algorithm>
#include <limits>

#include "compute/ops/arguments.hpp"
#include "compute/ops/generation/name_size.hpp"

namespace troupe::core {
namespace {

// Ranges are rounded, so they prove nothing close to the ends of int64.
constexpr double kLargestProved = 0x1p62;

template <class T>
SizePromise fitting(const Dim& size) {
  return {size, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};
}

// An element that is only handed on has been seen to fit, unless its type has narrowed.
bool is_handed_on(const Dim& element, ElementType type, InputFacts in) {
  for (size_t i = 0; i < in.size(); ++i)
    if ((type == kInt64 || in[i].type == kInt32) &&
        std::ranges::count(in[i].symbolic_elements, element) > 0)
      return true;
  return false;
}

}  // namespace

SizeBounds::SizeBounds(const Facts& checked_inputs) {
  for (const Fact& input : checked_inputs)
    if (input.is_tensor() && input.shape.has_rank())
      for (const Dim& size : input.shape.dims())
        if (const auto name = size.symbol_name()) checked_symbols_.insert(*name);
}

Facts SizeBounds::infer(const Operation& operation, const Kernel& kernel, InputFacts in) {
  Facts outputs = kernel.infer(in);
  if (operation.is_own("NameSize")) {
    const NamedSize named(operation);
    checked_symbols_.erase(named.name);
    named_sizes_[named.name] = {static_cast<double>(named.least), NamedSize::kMost};
  }
  if (operation.is("Reshape")) outputs[0] = reshaped_at_its_word(outputs[0], in);
  if (!kernel.has(kReadsOnlyShapes))
    for (Fact& output : outputs) forget_what_may_wrap(output, in);
  return outputs;
}

bool SizeBounds::holds(const SizePromise& wanted) {
  const auto [least, most] = range_of(wanted.size, [&](const std::string& symbol) {
    const auto named = named_sizes_.find(symbol);
    return named != named_sizes_.end() ? named->second : SizeRange{0, Shape::kMaxElements};
  });
  if (least >= std::max<double>(wanted.least, -kLargestProved) &&
      most <= std::min<double>(wanted.most, kLargestProved))
    return true;

  const auto is_checked = [&](const std::string& name) { return checked_symbols_.contains(name); };
  if (wanted.size.is_unknown() || !std::ranges::all_of(wanted.size.symbols(), is_checked))
    return false;
  if (std::ranges::count(promises_, wanted) == 0) promises_.push_back(wanted);
  return true;
}

void SizeBounds::forget_what_may_wrap(Fact& output, InputFacts in) {
  if (output.symbolic_elements.empty()) return;
  Dims elements = output.symbolic_elements;
  for (Dim& element : elements)
    if (!element.is_constant() && !is_handed_on(element, output.type, in) &&
        !holds(output.type == kInt32 ? fitting<int32_t>(element) : fitting<int64_t>(element)))
      element = Dim::unknown();
  output = Fact::of_elements(output.type, *output.shape.concrete(), std::move(elements));
}

// The shape rule leaves an axis open where the size that is asked for may be 0.
Fact SizeBounds::reshaped_at_its_word(const Fact& cautious, InputFacts in) {
  if (!cautious.is_tensor() || !cautious.shape.has_rank()) return cautious;
  Dims sizes = cautious.shape.dims();
  const Dims asked = *listed_sizes(in[1], "the shape");
  bool has_learnt = false;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (!sizes[axis].is_unknown()) continue;
    const bool stands = !asked[axis].is_constant() && asked[axis].is_nonnegative() &&
                        holds({asked[axis], 1, std::numeric_limits<int64_t>::max()});
    if (stands || asked[axis].is(-1)) sizes[axis] = asked[axis];
    has_learnt |= stands;
  }
  if (!has_learnt) return cautious;
  const Kernel literal({"Reshape", {{"allowzero", int64_t{1}}}});
  return literal.infer({in[0], Fact::of_elements(kInt64, {std::ssize(asked)}, sizes)})[0];
}

}  // namespace troupe::core
