#include "base/numbers.hpp"
#include "base/type_dispatch.hpp"
#include "compute/kernels/convert.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/symbolic_elements.hpp"

namespace troupe::core {
namespace {

// Cast, and CastLike, whose second input stands for the attribute.
class Cast final : public Op {
 public:
  explicit Cast(const Operation& operation)
      : to_(operation.is("Cast") ? element_type_numbered(operation.integer("to")) : kUndefined),
        options_{operation.flag("saturate", true), static_cast<ScaleRounding>(operation.choice(
                                                       "round_mode", {"up", "down", "nearest"}))} {}

  Facts infer(InputFacts in) const override {
    const Fact& x = in[0];
    const ElementType to = to_ == kUndefined ? in[1].type : to_;
    for (ElementType type : {x.type, to})
      if (type == kComplex64 || type == kComplex128) refuse_type(type);
    if ((to == kInt64 || to == kInt32) && has_known_elements(x))
      return {fact_with_elements(to, *x.shape.concrete(), *x.elements())};
    // Exporters type their scalars like an activation, which would keep them from being folded.
    if (to_ == kUndefined && x.value && x.value.size() == 1 && x.type != kString) {
      Tensor scalar(to, x.value.shape());
      convert(x.value.aligned(), scalar, options_);
      return {Fact::constant(scalar)};
    }
    return {{to, x.shape}};
  }

  void run(Inputs in, Outputs out) const override { convert(in[0], out[0], options_); }

 private:
  ElementType to_;
  ConvertOptions options_;
};

class BitCast final : public Op {
 public:
  explicit BitCast(const Operation& operation)
      : to_(element_type_numbered(operation.integer("to"))) {}

  Facts infer(InputFacts in) const override {
    const ElementType from = in[0].type;
    if (from == kString || bits_of(from) != bits_of(to_))
      throw ModelError("the bits of {} cannot be read as {}", from, to_);
    return {{to_, in[0].shape}};
  }

  void run(Inputs in, Outputs out) const override {
    const Tensor& x = in[0];
    // A type narrower than a byte needs its spare bits set, and a bool must be 0 or 1.
    if (to_ == kBool || bits_of(to_) < 8) {
      Tensor result(to_ == kFloat4E2M1 ? kUint4 : to_, x.shape(), out[0].data(), nullptr);
      convert(Tensor(kUint8, x.shape(), x.data(), nullptr), result);
    } else {
      convert(Tensor(to_, x.shape(), x.data(), nullptr), out[0]);
    }
  }

 private:
  ElementType to_;
};

}  // namespace

void add_cast_ops(OpTable& table) {
  table.add<Cast>(
      "Cast",
      {.traits = kElementwise | kInPlace,
       .note = "NaN becomes the integer 0. A float beyond the range of int32 or "
               "int64 saturates; narrower integers wrap. Text that is no number is an error."});
  table.add<Cast>("CastLike", {.since = 15, .inputs = {2, 2}, .traits = kInPlace});
  table.add<BitCast>("BitCast", {.since = 26, .traits = kInPlace});
}

}  // namespace troupe::core
