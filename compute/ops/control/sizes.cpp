// troupe.Sizes: a small integer tensor given by formulas in its inputs' sizes. In a formula, xK is
// the size of input K on axes[K]; the notation is that of to_string(Dim).

#include <cctype>
#include <charconv>

#include "compute/op_table.hpp"

namespace troupe::core {
namespace {

class FormulaReader {
 public:
  static Dim read(std::string_view text) {
    constexpr size_t kLongestFormula = 1 << 16;
    FormulaReader reader(text.substr(0, kLongestFormula));
    const Dim formula = reader.sum(0);
    if (!reader.rest_.empty() || text.size() > kLongestFormula) reader.refuse();
    return formula;
  }

 private:
  static constexpr int kDeepestCall = 64;

  explicit FormulaReader(std::string_view text) : rest_(text) {}

  [[noreturn]] void refuse() const { throw ModelError("cannot read a formula at \"{}\"", rest_); }

  bool take(std::string_view word) {
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  int64_t number() {
    int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), value);
    if (error != std::errc()) refuse();
    rest_.remove_prefix(end - rest_.begin());
    return value;
  }

  Dim sum(int depth) {
    Dim total = product(depth);
    for (;;) {
      if (take(" + "))
        total = total + product(depth);
      else if (take(" - "))
        total = total - product(depth);
      else
        return total;
    }
  }

  Dim product(int depth) {
    const bool negated =
        rest_.size() > 1 && std::isalpha(static_cast<unsigned char>(rest_[1])) != 0 && take("-");
    Dim total = factor(depth) * (negated ? -1 : 1);
    while (take("*")) total = total * factor(depth);
    return total;
  }

  Dim factor(int depth) {
    if (take("x")) return Dim::symbol(std::to_string(number()));
    for (const std::string_view name : {"floordiv(", "min(", "max(", "broadcast("}) {
      if (depth == kDeepestCall || !take(name)) continue;
      const Dim a = sum(depth + 1);
      if (!take(", ")) refuse();
      const Dim b = sum(depth + 1);
      if (!take(")")) refuse();
      if (name == "floordiv(") return floor_div(a, b);
      if (name == "broadcast(") return broadcast(a, b);
      return name == "min(" ? min(a, b) : max(a, b);
    }
    return number();
  }

  std::string_view rest_;
};

class Sizes final : public Op {
 public:
  explicit Sizes(const Operation& operation)
      : axes_(operation.integers("axes")),
        type_(element_type_numbered(operation.integer("type"))),
        shape_(operation.integers("shape")) {
    for (const std::string& text : operation.texts("formulas"))
      formulas_.push_back(FormulaReader::read(text));
    if (shape_.element_count() != std::ssize(formulas_))
      throw ModelError("{} formulas cannot fill the shape {}", formulas_.size(), shape_);
  }

  Facts infer(InputFacts in) const override {
    const auto size_named = [&](const std::string& symbol) {
      const size_t input = std::stoull(symbol);
      if (input >= in.size() || input >= axes_.size()) throw ModelError("x{} has no input", symbol);
      return in[input].shape.has_rank() ? in[input].shape[axes_[input]] : Dim::unknown();
    };
    Dims elements;
    elements.reserve(formulas_.size());
    for (const Dim& formula : formulas_) elements.push_back(formula.substitute(size_named));
    return {Fact::of_elements(type_, shape_, std::move(elements))};
  }

  // Reached only where a formula has no value.
  void run(Inputs, Outputs) const override {
    throw ModelError("arithmetic on sizes overflows or divides by zero");
  }

  double cost(InputFacts, std::span<const Fact>) const override { return 0; }

 private:
  std::vector<int64_t> axes_;
  ElementType type_;
  Shape shape_;
  Dims formulas_;
};

}  // namespace

void add_sizes_ops(OpTable& table) {
  table.add<Sizes>("troupe.Sizes", {.inputs = {0, OpSpec::kMany}, .traits = kReadsOnlyShapes});
}

}  // namespace troupe::core
