#include "compute/ops/elementwise/elementwise.hpp"

#include "base/type_dispatch.hpp"
#include "compute/ops/checks.hpp"
#include "compute/ops/symbolic_elements.hpp"

namespace troupe::core {
namespace {

constexpr size_t kMostElementOperands = 3;
constexpr int kNumpyBroadcastOpset = 7;

}  // namespace

Elementwise::Elementwise(const Operation& operation, const ElementRule& rule)
    : loops_(rule.loops),
      on_sizes_(rule.on_sizes),
      float_row_(find_float_row(rule.float_row.empty() ? operation.type : rule.float_row)),
      cost_(float_row_ != nullptr ? float_row_->cost : rule.cost),
      gives_bool_(rule.gives_bool) {
  if (float_row_ != nullptr) loops_[kFloat32] = float_row_->loop;
  for (const auto& [attribute, fallback] : rule.parameters)
    parameters_.push_back(Tensor::scalar(operation.real(attribute, fallback)));
  if (operation.version < kNumpyBroadcastOpset && operation.flag("broadcast") &&
      operation.has("axis"))
    legacy_axis_ = operation.integer("axis");
}

Facts Elementwise::infer(InputFacts in) const {
  require_allowed(in[0].type);
  Fact out{gives_bool_ ? kBool : in[0].type, in[0].shape};
  for (size_t i = 1; i < in.size(); ++i) {
    require_one_type(in[0], in[i]);
    out.shape = broadcast(out.shape, aligned_shape(in[0].shape, in[i].shape));
  }
  return {with_sizes(in, std::move(out))};
}

Fact Elementwise::with_sizes(InputFacts in, Fact out) const {
  if (on_sizes_ == nullptr || legacy_axis_ || !has_known_elements(in[0])) return out;
  const std::optional<Shape> shape = followed_shape(out.shape);
  if (!shape) return out;
  Dims elements = broadcast_elements(in[0], *shape);
  if (in.size() == 1)
    for (Dim& element : elements) element = on_sizes_(element, Dim::unknown());
  for (size_t i = 1; i < in.size(); ++i) {
    const Dims others = broadcast_elements(in[i], *shape);
    for (size_t k = 0; k < elements.size(); ++k) elements[k] = on_sizes_(elements[k], others[k]);
  }
  return fact_with_elements(out.type, *shape, std::move(elements));
}

// Loops and recursion spend their time here, on two scalars.
void Elementwise::run(Inputs in, Outputs out) const {
  if (in.size() != 2 || out[0].size() != 1) return run_general(in, out);
  const RowInput operands[] = {{in[0].data(), 0}, {in[1].data(), 0}};
  loops_[in[0].type()](operands, out[0].mutable_data(), 1);
}

void Elementwise::run_general(Inputs in, Outputs out) const {
  const Tensor* operands[kMostElementOperands];
  size_t count = 0;
  for (size_t i = 0; i < in.size(); ++i) operands[count++] = &in[i];
  for (const Tensor& parameter : parameters_) operands[count++] = &parameter;
  Tensor second;
  if (legacy_axis_ && in.size() == 2) {
    second = aligned(in[0], in[1]);
    operands[1] = &second;
  }
  apply({operands, count}, out[0]);
}

const FloatRow* Elementwise::float_row(size_t inputs) const {
  if (float_row_ == nullptr || legacy_axis_) return nullptr;
  return std::cmp_equal(float_row_->operands, inputs + parameters_.size()) ? float_row_ : nullptr;
}

void Elementwise::require_allowed(ElementType type) const {
  if (loops_[is_narrow_float(type) ? kFloat32 : type] == nullptr) refuse_type(type);
}

SymbolicShape Elementwise::aligned_shape(const SymbolicShape& first,
                                         const SymbolicShape& second) const {
  if (!legacy_axis_) return second;
  if (!first.has_rank() || !second.has_rank()) return {};
  if (second.rank() >= first.rank()) return second;
  Dims dims = second.dims();
  dims.resize(std::max(second.rank(), first.rank() - normalize_axis(*legacy_axis_, first.rank())),
              1);
  return dims;
}

Tensor Elementwise::aligned(const Tensor& first, const Tensor& second) const {
  if (!legacy_axis_) return second;
  return second.reshaped(*aligned_shape(first.shape(), second.shape()).concrete());
}

void Elementwise::apply(std::span<const Tensor* const> in, Tensor& out) const {
  map_rows(out, in, cost_, loops_[in[0]->type()]);
}

}  // namespace troupe::core
