// Comparisons, logic, bits, and choices by a mask.

#include <cmath>

#include "base/numbers.hpp"
#include "formats/mindir/primitives/idioms.hpp"

namespace troupe::core::mindir {
namespace {

// Of two types, the one that MindSpore compares in: the higher kind, else the wider. A Python
// number of the same kind gives way to a tensor.
ElementType common_type(const Term& a, const Term& b) {
  const auto kind_of = [](ElementType type) {
    return is_float(type) ? 2 : is_integer(type) ? 1 : 0;
  };
  if (a.element == b.element) return a.element;
  if (kind_of(a.element) != kind_of(b.element))
    return kind_of(a.element) > kind_of(b.element) ? a.element : b.element;
  if (!is_float(a.element)) return kInt64;
  if (a.kind != b.kind) return a.kind == Kind::kTensor ? a.element : b.element;
  return a.element == kFloat64 || b.element == kFloat64 ? kFloat64 : kFloat32;
}

// Widening a constant's partner would cost a kernel on every trip of a loop.
bool fits_in(const Term& number, ElementType type) {
  if (number.kind != Kind::kScalar || !number.is_constant()) return false;
  if (!is_integer(number.element) || !is_integer(type)) return false;
  Tensor narrow(type, {});
  set_integer(narrow, 0, number.integer());
  return to_integer(narrow) == number.integer();
}

Operand compared(Site& site, const char* operator_type) {
  ElementType type =
      fits_in(site[1], site[0].element) ? site[0].element : common_type(site[0], site[1]);
  if (type == kBool) type = kUint8;
  return site.apply(operator_type, {site.read(site[0], type), site.read(site[1], type)});
}

PrimitiveLowering comparison(const char* operator_type) {
  return [=](Site& site) { return compared(site, operator_type); };
}

PrimitiveLowering bitwise(const char* on_integers, const char* on_booleans, size_t input_count) {
  return [=](Site& site) {
    return same_as(site.element() == kBool ? on_booleans : on_integers, input_count)(site);
  };
}

// The tests of floats take an integer too.
Operand as_float(Site& site) {
  return site.read(site[0], is_float(site[0].element) ? site[0].element : kFloat32);
}

Term is_finite_number(Site& site) {
  const Operand x = as_float(site);
  return site.apply("Not",
                    {site.apply("Or", {site.apply("IsNaN", {x}), site.apply("IsInf", {x})})});
}

Term are_close(Site& site) {
  const Operand a = site.read(site[0], kFloat64);
  const Operand b = site.read(site[1], kFloat64);
  const Operand relative =
      site.apply("Mul", {site.apply("Abs", {b}), site.read(site[2], kFloat64)});
  const Operand allowed = site.apply("Add", {relative, site.read(site[3], kFloat64)});
  const Operand distance = site.apply("Abs", {site.apply("Sub", {a, b})});
  const Operand is_near =
      site.apply("And", {site.apply("LessOrEqual", {distance, allowed}),
                         site.apply("Less", {distance, constant(INFINITY, kFloat64)})});
  const Operand is_close = site.apply("Or", {is_near, site.apply("Equal", {a, b})});
  if (!site[4].flag()) return is_close;
  const Operand are_nan = site.apply("And", {site.apply("IsNaN", {a}), site.apply("IsNaN", {b})});
  return site.apply("Or", {is_close, are_nan});
}

Term are_all_equal(Site& site) {
  const auto shape = site[0].shape.concrete();
  const auto other_shape = site[1].shape.concrete();
  expect_supported(shape && other_shape, "comparing whole tensors of open shape");
  if (*shape != *other_shape) return flat(site, constant(0, kBool));
  return reduce(site, "ReduceMin", flat(site, compared(site, "Equal")), nullptr, true);
}

}  // namespace

void add_logic_primitives(PrimitiveTable& table) {
  table.add({"Equal", "EqScalar", "ScalarEq"}, comparison("Equal"));
  table.add({"NotEqual"}, [](Site& site) { return site.apply("Not", {compared(site, "Equal")}); });
  table.add({"Less", "LessScalar", "ScalarLt"}, comparison("Less"));
  table.add({"LessEqual", "ScalarLe"}, comparison("LessOrEqual"));
  table.add({"Greater", "ScalarGt"}, comparison("Greater"));
  table.add({"GreaterEqual", "GreaterEqualScalar", "ScalarGe"}, comparison("GreaterOrEqual"));
  table.add({"EqualExt"}, are_all_equal);
  table.add({"IsClose"}, are_close);
  table.add({"IsNan"}, [](Site& site) { return site.apply("IsNaN", {as_float(site)}); });
  table.add({"IsInf"}, [](Site& site) { return site.apply("IsInf", {as_float(site)}); });
  table.add({"IsFinite"}, is_finite_number);

  table.add({"LogicalNot", "BoolNot"}, same_as("Not"));
  table.add({"LogicalAnd", "bool_and"}, same_as("And", 2));
  table.add({"LogicalOr", "bool_or"}, same_as("Or", 2));
  table.add({"LogicalXor"}, same_as("Xor", 2));
  table.add({"ScalarBool"}, [](Site& site) { return site.promoted(0); });
  table.add({"BitwiseNot", "Invert"}, bitwise("BitwiseNot", "Not", 1));
  table.add({"BitwiseAnd", "BitwiseAndTensor", "BitwiseAndScalar", "bit_and"},
            bitwise("BitwiseAnd", "And", 2));
  table.add({"BitwiseOr", "BitwiseOrTensor", "BitwiseOrScalar", "bit_or"},
            bitwise("BitwiseOr", "Or", 2));
  table.add({"BitwiseXor", "BitwiseXorTensor", "BitwiseXorScalar", "bit_xor"},
            bitwise("BitwiseXor", "Xor", 2));

  table.add({"Select", "SelectV2"}, [](Site& site) {
    return site.apply("Where", {site.read(site[0], kBool), site.promoted(1), site.assigned_to(2)});
  });
  table.add({"MaskedFill", "MaskedFillScalar"}, [](Site& site) {
    return site.apply("Where", {site.read(site[1], kBool), site.promoted(2), site.promoted(0)});
  });
}

}  // namespace troupe::core::mindir
