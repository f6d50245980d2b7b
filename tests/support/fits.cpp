#include "tests/support/fits.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/numbers.hpp"

namespace troupe::core {
namespace {

class Fitting {
 public:
  explicit Fitting(const std::map<std::string, int64_t>& symbols) : symbols_(symbols) {}

  bool fits(const Value& value, const Fact& fact) const {
    if (fact.kind == FactKind::kAny) return true;
    if (value.is_none()) return fact.is_none() || fact.may_be_none;
    if (value.is_tensor()) return fact.is_tensor() && fits_outline(value.tensor(), fact);
    if (value.is_sequence()) return fact.is_sequence() && fits_sequence(value.sequence(), fact);
    if (fact.kind != FactKind::kClosure) return false;
    return !fact.closures || std::ranges::any_of(*fact.closures, [&](const ClosureFact& closure) {
      return fits_closure(value.closure(), closure);
    });
  }

  bool fits_size(int64_t size, const Dim& dim) const {
    const Dim known = dim.substitute([&](const std::string& name) {
      const auto found = symbols_.find(name);
      return found == symbols_.end() ? Dim::unknown() : Dim(found->second);
    });
    return !known.is_constant() || known.is(size);
  }

 private:
  bool fits_outline(const Tensor& tensor, const Fact& fact) const {
    if (fact.type != kUndefined && fact.type != tensor.type()) return false;
    return !fact.shape.has_rank() ||
           std::ranges::equal(tensor.shape(), fact.shape.dims(),
                              [&](int64_t size, const Dim& dim) { return fits_size(size, dim); });
  }

  bool fits_sequence(const Sequence& sequence, const Fact& fact) const {
    return fits_size(std::ssize(sequence.items), fact.length) &&
           std::ranges::all_of(sequence.items,
                               [&](const Tensor& item) { return fits_outline(item, fact); });
  }

  bool fits_closure(const Closure& closure, const ClosureFact& fact) const {
    return closure.function == fact.function &&
           std::ranges::equal(closure.captures, fact.captures, [&](const Value& v, const Fact& f) {
             return !misfit(v, f, symbols_);
           });
  }

  const std::map<std::string, int64_t>& symbols_;
};

}  // namespace

std::optional<std::string> misfit(const Value& value, const Fact& fact,
                                  const std::map<std::string, int64_t>& symbols) {
  const Fitting fitting(symbols);
  if (!fitting.fits(value, fact)) {
    const std::string length = fact.is_sequence() ? fmt::format(" of length {}", fact.length) : "";
    return fmt::format("{} does not fit {}{}", value, fact, length);
  }
  if (!value.is_tensor()) return std::nullopt;
  const Tensor& tensor = value.tensor();
  if (fact.value && fact.value != tensor)
    return fmt::format("the elements of {} are not those inferred", value);
  const Dims& elements = fact.symbolic_elements;
  if (!elements.empty() && std::ssize(elements) != tensor.size())
    return fmt::format("{} does not have the {} elements inferred", value, elements.size());
  for (size_t i = 0; i < elements.size(); ++i)
    if (!fitting.fits_size(integer_at(tensor, i), elements[i]))
      return fmt::format("element {} is {}, not {}", i, integer_at(tensor, i), elements[i]);
  return std::nullopt;
}

}  // namespace troupe::core
