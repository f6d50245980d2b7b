// GELU and Swish are x times a function of f(x), where f is Erf, Tanh or Sigmoid. Exporters group
// and order the arithmetic around f in many ways, so it is compared as a polynomial in x and f.

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "analysis/rewrites/patterns.hpp"

namespace troupe::core {
namespace {

constexpr size_t kPowersOfX = 4;
constexpr size_t kPowersOfF = 2;
constexpr int kDeepestFormula = 6;

// The coefficient of f^i x^j is at [i][j].
using Polynomial = std::array<std::array<double, kPowersOfX>, kPowersOfF>;
using MaybePolynomial = std::optional<Polynomial>;

// Like terms are not collected: (x + c) - c rounds x.
MaybePolynomial polynomial_sum(Polynomial a, const Polynomial& b, double factor) {
  for (size_t i = 0; i < kPowersOfF; ++i)
    for (size_t j = 0; j < kPowersOfX; ++j) {
      if (a[i][j] != 0 && b[i][j] != 0) return std::nullopt;
      a[i][j] += factor * b[i][j];
    }
  return a;
}

MaybePolynomial polynomial_product(const MaybePolynomial& a, const Polynomial& b) {
  if (!a) return std::nullopt;
  Polynomial product = {};
  for (size_t first = 0; first < kPowersOfF * kPowersOfX; ++first)
    for (size_t second = 0; second < kPowersOfF * kPowersOfX; ++second) {
      const double term = (*a)[first / kPowersOfX][first % kPowersOfX] *
                          b[second / kPowersOfX][second % kPowersOfX];
      if (term == 0) continue;
      const size_t i = first / kPowersOfX + second / kPowersOfX;
      const size_t j = first % kPowersOfX + second % kPowersOfX;
      if (i >= kPowersOfF || j >= kPowersOfX || product[i][j] != 0) return std::nullopt;
      product[i][j] = term;
    }
  return product;
}

bool is_polynomial_step(const Node* node) {
  return is(node, "Add") || is(node, "Sub") || is(node, "Mul") || is(node, "Div") ||
         is(node, "Pow");
}

struct FormulaReader {
  const Editor& editor;
  VariableId x;
  VariableId f;

  MaybePolynomial read(VariableId id, int depth = kDeepestFormula) const {
    if (id == x) return Polynomial{{{0, 1}}};
    if (id == f) return Polynomial{{{}, {1}}};
    if (const auto number = editor.scalar(id))
      return std::isnormal(*number) ? MaybePolynomial(Polynomial{{{*number}}}) : std::nullopt;
    const Node* node = editor.producer(id);
    if (depth == 0 || !is_polynomial_step(node)) return std::nullopt;
    const MaybePolynomial a = read(node->inputs[0], depth - 1);
    const MaybePolynomial b = a ? read(node->inputs[1], depth - 1) : std::nullopt;
    if (!b) return std::nullopt;
    if (is(node, "Add")) return polynomial_sum(*a, *b, 1);
    if (is(node, "Sub")) return polynomial_sum(*a, *b, -1);
    if (is(node, "Mul")) return polynomial_product(a, *b);
    const std::optional<double> number = editor.scalar(node->inputs[1]);
    if (!number) return std::nullopt;
    if (is(node, "Div")) return polynomial_sum({}, *a, 1 / *number);
    if (*number == 2) return polynomial_product(a, *a);
    return *number == 3 ? polynomial_product(polynomial_product(a, *a), *a) : std::nullopt;
  }

  // Equal but for the rounding of the constants.
  bool equals(VariableId id, const Polynomial& wanted) const {
    const double tolerance = editor.fact(x).type == kFloat32 ? 2e-6 : 4e-3;
    const MaybePolynomial found = read(id);
    const auto close = [&](double a, double b) {
      return std::abs(a - b) <= tolerance * std::abs(b);
    };
    return found && std::ranges::equal((*found)[0], wanted[0], close) &&
           std::ranges::equal((*found)[1], wanted[1], close);
  }
};

// The operator of x that applies `node` to this argument, and what it then makes of f.
std::optional<std::pair<Operation, Polynomial>> activation_around(const FormulaReader& reader,
                                                                  const Node& node) {
  constexpr double kTanhSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  constexpr double kTanhCubic = 0.044715;
  constexpr Polynomial kGelu = {{{0, 0.5}, {0, 0.5}}};
  const VariableId argument = node.inputs[0];
  if (is(&node, "Erf") && reader.equals(argument, {{{0, 1 / std::numbers::sqrt2}}}))
    return {{{"Gelu"}, kGelu}};
  if (is(&node, "Tanh") && reader.equals(argument, {{{0, kTanhSlope, 0, kTanhSlope * kTanhCubic}}}))
    return {{{"Gelu", {{"approximate", "tanh"}}}, kGelu}};
  const MaybePolynomial line = is(&node, "Sigmoid") ? reader.read(argument) : std::nullopt;
  if (!line || !std::isnormal(static_cast<float>((*line)[0][1])) ||
      !reader.equals(argument, {{{0, (*line)[0][1]}}}))
    return std::nullopt;
  return {{{"Swish", {{"alpha", static_cast<float>((*line)[0][1])}}}, {{{}, {0, 1}}}}};
}

bool fuse_activation_of(Editor& editor, const Node& node, VariableId x) {
  const FormulaReader reader = {editor, x, node.outputs[0]};
  const auto activation =
      is_ranked_float(editor.fact(x)) ? activation_around(reader, node) : std::nullopt;
  if (!activation) return false;
  const Node* last = editor.only_reader(reader.f);
  for (int step = 0; step < kDeepestFormula && is_polynomial_step(last); ++step) {
    const VariableId result = last->outputs[0];
    const SymbolicShape& shape = editor.fact(result).shape;
    if (shape.has_rank() && shape.rank() == editor.fact(x).shape.rank() &&
        reader.read(result) == activation->second) {
      editor.replace(result, editor.add(activation->first, {x}));
      return true;
    }
    last = editor.only_reader(result);
  }
  return false;
}

}  // namespace

bool fuse_activation(Editor& editor, const Node& node) {
  if (!is(&node, "Erf") && !is(&node, "Tanh") && !is(&node, "Sigmoid")) return false;
  // Every way back from the argument leads to x.
  VariableId x = node.inputs[0];
  for (int step = 0; step < kDeepestFormula; ++step) {
    if (fuse_activation_of(editor, node, x)) return true;
    const Node* maker = editor.producer(x);
    if (!is_polynomial_step(maker)) break;
    x = maker->inputs[editor.scalar(maker->inputs[0]) ? 1 : 0];
  }
  return false;
}

}  // namespace troupe::core
