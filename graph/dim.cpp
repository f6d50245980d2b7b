#include "graph/dim.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <tuple>

#include "base/error.hpp"
#include "graph/size_range.hpp"

namespace troupe::core {

// A factor that polynomial arithmetic cannot open.
struct Dim::Atom {
  enum class Kind { kSymbol, kQuotient, kMin, kMax, kBroadcast };

  Kind kind;
  std::string text;
  // The text with its symbols marked, which identifies it: a symbol may be named "2" or "n + 1".
  std::string key;
  Dim a;
  Dim b;
  bool nonnegative;
};

struct Dim::Term {
  int64_t coefficient;
  std::vector<std::shared_ptr<const Atom>> factors;  // sorted by atom_before()
};

struct Dim::Algebra {
  using Kind = Atom::Kind;
  static constexpr size_t kMostTerms = 16;
  static constexpr size_t kMostFactors = 12;
  static constexpr size_t kLongestAtom = 240;

  static bool atom_before(const std::shared_ptr<const Atom>& a,
                          const std::shared_ptr<const Atom>& b) {
    return std::tie(a->text, a->key) < std::tie(b->text, b->key);
  }

  static bool term_before(const Term& a, const Term& b) {
    return std::ranges::lexicographical_compare(a.factors, b.factors, atom_before);
  }

  // With the constant as a term without factors.
  static std::vector<Term> all_terms(const Dim& dim) {
    std::vector<Term> terms = dim.terms_ ? *dim.terms_ : std::vector<Term>();
    if (dim.constant_ != 0) terms.push_back({dim.constant_, {}});
    return terms;
  }

  static Dim sum_of(std::vector<Term> terms) {
    std::ranges::sort(terms, term_before);
    Dim sum = 0;
    std::vector<Term> merged;
    for (Term& term : terms) {
      if (term.factors.size() > kMostFactors) return {};
      const bool like_last = !merged.empty() && !term_before(merged.back(), term);
      if (!term.factors.empty() && !like_last) {
        merged.push_back(std::move(term));
        continue;
      }
      int64_t& total = term.factors.empty() ? sum.constant_ : merged.back().coefficient;
      if (__builtin_add_overflow(total, term.coefficient, &total)) return {};
    }
    std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
    if (merged.size() > kMostTerms) return {};
    if (!merged.empty()) sum.terms_ = std::make_shared<const std::vector<Term>>(std::move(merged));
    return sum;
  }

  static std::string spelled(const Dim& dim, std::string Atom::* spelling) {
    if (dim.is_unknown()) return "?";
    if (dim.is_constant()) return std::to_string(dim.constant_);
    std::string text;
    for (const Term& term : all_terms(dim)) {
      std::string product = std::to_string(term.coefficient).substr(term.coefficient < 0 ? 1 : 0);
      if (product == "1" && !term.factors.empty()) product.clear();
      for (const auto& factor : term.factors)
        product += (product.empty() ? "" : "*") + (*factor).*spelling;
      if (term.coefficient < 0)
        text += text.empty() ? "-" : " - ";
      else if (!text.empty())
        text += " + ";
      text += product;
    }
    return text;
  }

  static Dim of(Atom atom) {
    return sum_of({{1, {std::make_shared<const Atom>(std::move(atom))}}});
  }

  static Dim opaque(Kind kind, std::string_view name, Dim a, Dim b, bool nonnegative) {
    if (a.is_unknown() || b.is_unknown()) return {};
    if (kind != Kind::kQuotient && to_string(b) < to_string(a)) std::swap(a, b);
    std::string text = fmt::format("{}({}, {})", name, to_string(a), to_string(b));
    if (text.size() > kLongestAtom) return {};
    std::string key =
        fmt::format("{}({}, {})", name, spelled(a, &Atom::key), spelled(b, &Atom::key));
    return of({kind, std::move(text), std::move(key), std::move(a), std::move(b), nonnegative});
  }

  static const Atom* only_atom(const Dim& dim) {
    if (!dim.terms_ || dim.constant_ != 0 || dim.terms_->size() != 1) return nullptr;
    const Term& term = dim.terms_->front();
    return term.coefficient == 1 && term.factors.size() == 1 ? term.factors[0].get() : nullptr;
  }

  static std::optional<Term> divided(const Term& term, const Term& divisor) {
    if (divisor.coefficient <= 0 || term.coefficient % divisor.coefficient != 0 ||
        !std::ranges::includes(term.factors, divisor.factors, atom_before))
      return std::nullopt;
    Term quotient{term.coefficient / divisor.coefficient, {}};
    std::ranges::set_difference(term.factors, divisor.factors, std::back_inserter(quotient.factors),
                                atom_before);
    return quotient;
  }

  // Long division, where it leaves nothing over.
  static Dim exact_quotient(Dim rest, const Dim& divisor) {
    const auto leading = [](const Dim& dim) {
      return std::ranges::max(all_terms(dim), [](const Term& a, const Term& b) {
        if (a.factors.size() != b.factors.size()) return a.factors.size() < b.factors.size();
        return term_before(a, b);
      });
    };
    Dim quotient = 0;
    for (size_t step = 0; step <= kMostTerms && !rest.is_unknown(); ++step) {
      if (rest.is(0)) return quotient;
      const std::optional<Term> term = divided(leading(rest), leading(divisor));
      if (!term) break;
      quotient = quotient + sum_of({*term});
      rest = rest - sum_of({*term}) * divisor;
    }
    return {};
  }

  // Whether `part` is `whole` or 1 wherever the two broadcast.
  static bool absorbs(const Dim& whole, const Dim& part) {
    // A table of k > 0 rows sliced to n rows: past k it is k, which broadcasts only if it is 1.
    if (const Atom* atom = only_atom(part); atom != nullptr && atom->kind == Kind::kMin)
      if ((atom->a == whole && at_most(1, atom->b)) || (atom->b == whole && at_most(1, atom->a)))
        return true;
    const Atom* atom = only_atom(whole);
    return atom != nullptr && atom->kind == Kind::kBroadcast &&
           (atom->a == part || atom->b == part || absorbs(atom->a, part) || absorbs(atom->b, part));
  }

  static Dim substitute(const Atom& atom, FunctionRef<Dim(const std::string&)> replacement) {
    if (atom.kind == Kind::kSymbol) return replacement(atom.text);
    const Dim a = atom.a.substitute(replacement);
    const Dim b = atom.b.substitute(replacement);
    if (atom.kind == Kind::kQuotient) return floor_div(a, b);
    if (atom.kind == Kind::kBroadcast) return broadcast(a, b);
    return atom.kind == Kind::kMin ? min(a, b) : max(a, b);
  }

  static SizeRange range(const Atom& atom, FunctionRef<SizeRange(const std::string&)> of_symbol) {
    if (atom.kind == Kind::kSymbol) return of_symbol(atom.text);
    const SizeRange a = range_of(atom.a, of_symbol);
    const SizeRange b = range_of(atom.b, of_symbol);
    if (atom.kind == Kind::kMin) return {std::min(a.least, b.least), std::min(a.most, b.most)};
    if (atom.kind == Kind::kMax) return {std::max(a.least, b.least), std::max(a.most, b.most)};
    if (atom.kind == Kind::kBroadcast)
      return {std::min(a.least, b.least), std::max(a.most, b.most)};
    const double largest = std::max(std::abs(a.least), std::abs(a.most));
    if (a.least < 0 || b.least < 0) return {-largest, largest};
    return {0, largest / std::max(b.least, 1.0)};
  }

  static SizeRange product(SizeRange a, SizeRange b) {
    const auto times = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
    const auto [least, most] = std::minmax({times(a.least, b.least), times(a.least, b.most),
                                            times(a.most, b.least), times(a.most, b.most)});
    return {least, most};
  }
};

Dim Dim::symbol(std::string_view name) {
  std::string key = fmt::format("${}:{}", name.size(), name);
  return Algebra::of({Atom::Kind::kSymbol, std::string(name), std::move(key), {}, {}, true});
}

int64_t Dim::constant() const {
  if (!is_constant()) throw std::logic_error("a shape rule took an unknown size for a constant");
  return constant_;
}

std::optional<std::string> Dim::symbol_name() const {
  const Atom* atom = Algebra::only_atom(*this);
  if (atom == nullptr || atom->kind != Atom::Kind::kSymbol) return std::nullopt;
  return atom->text;
}

std::vector<std::string> Dim::symbols() const {
  std::vector<std::string> names;
  substitute([&](const std::string& name) {
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
    return Dim();
  });
  return names;
}

bool Dim::is_nonnegative() const {
  if (!known_ || constant_ < 0) return false;
  return !terms_ || std::ranges::all_of(*terms_, [](const Term& term) {
    return term.coefficient > 0 && std::ranges::all_of(term.factors, &Atom::nonnegative);
  });
}

bool Dim::is_negative() const {
  return is_constant() ? constant_ < 0 : (Dim(-1) - *this).is_nonnegative();
}

SizeRange range_of(const Dim& size, FunctionRef<SizeRange(const std::string&)> of_symbol) {
  using Algebra = Dim::Algebra;
  if (size.is_unknown()) return {-HUGE_VAL, HUGE_VAL};
  SizeRange sum = {0, 0};
  for (const Dim::Term& term : Algebra::all_terms(size)) {
    const auto coefficient = static_cast<double>(term.coefficient);
    SizeRange product = {coefficient, coefficient};
    for (const auto& factor : term.factors)
      product = Algebra::product(product, Algebra::range(*factor, of_symbol));
    sum = {sum.least + product.least, sum.most + product.most};
  }
  return sum;
}

Dim Dim::substitute(FunctionRef<Dim(const std::string&)> replacement) const {
  if (!terms_) return *this;
  Dim sum = constant_;
  for (const Term& term : *terms_) {
    Dim product = term.coefficient;
    for (const auto& factor : term.factors)
      product = product * Algebra::substitute(*factor, replacement);
    sum = sum + product;
  }
  return sum;
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_unknown() || b.is_unknown()) return {};
  if (a.is_constant() || b.is_constant()) {
    Dim sum = a.is_constant() ? b : a;
    return __builtin_add_overflow(a.constant_, b.constant_, &sum.constant_) ? Dim() : sum;
  }
  std::vector<Dim::Term> terms = Dim::Algebra::all_terms(a);
  std::ranges::move(Dim::Algebra::all_terms(b), std::back_inserter(terms));
  return Dim::Algebra::sum_of(std::move(terms));
}

Dim operator-(const Dim& a, const Dim& b) {
  return a + b * -1;
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is(0) || b.is(1)) return a;
  if (b.is(0) || a.is(1)) return b;
  if (a.is_unknown() || b.is_unknown()) return {};
  int64_t product = 0;
  if (a.is_constant() && b.is_constant())
    return __builtin_mul_overflow(a.constant_, b.constant_, &product) ? Dim() : product;
  std::vector<Dim::Term> terms;
  for (const Dim::Term& x : Dim::Algebra::all_terms(a)) {
    for (const Dim::Term& y : Dim::Algebra::all_terms(b)) {
      if (__builtin_mul_overflow(x.coefficient, y.coefficient, &product)) return {};
      terms.push_back({product, {}});
      std::ranges::merge(x.factors, y.factors, std::back_inserter(terms.back().factors),
                         Dim::Algebra::atom_before);
    }
  }
  return Dim::Algebra::sum_of(std::move(terms));
}

Dim floor_div(const Dim& a, const Dim& b) {
  if (a.is_unknown() || b.is_unknown() || b.is(0)) return {};
  if (b.is(1) || b.is(-1)) return a * b;
  if (a.is_constant() && b.is_constant()) {
    const int64_t rest = a.constant_ % b.constant_;
    return a.constant_ / b.constant_ -
           static_cast<int>(rest != 0 && (rest < 0) != (b.constant_ < 0));
  }
  if (b.is_constant()) {
    const Dim whole = Dim::Algebra::exact_quotient(a - a.constant_, b);
    if (!whole.is_unknown()) return whole + floor_div(Dim(a.constant_), b);
  } else if (Dim whole = Dim::Algebra::exact_quotient(a, b); !whole.is_unknown()) {
    return whole;
  }
  return Dim::Algebra::opaque(Dim::Atom::Kind::kQuotient, "floordiv", a, b,
                              a.is_nonnegative() && b.is_nonnegative());
}

Dim min(const Dim& a, const Dim& b) {
  if (at_most(a, b)) return a;
  if (at_most(b, a)) return b;
  return Dim::Algebra::opaque(Dim::Atom::Kind::kMin, "min", a, b,
                              a.is_nonnegative() && b.is_nonnegative());
}

Dim max(const Dim& a, const Dim& b) {
  if (at_most(a, b)) return b;
  if (at_most(b, a)) return a;
  return Dim::Algebra::opaque(Dim::Atom::Kind::kMax, "max", a, b,
                              a.is_nonnegative() || b.is_nonnegative());
}

Dim broadcast(const Dim& a, const Dim& b) {
  if (a.is(1)) return b;
  if (b.is(1) || a.is_constant() || a == b) return a;
  if (b.is_constant() || Dim::Algebra::absorbs(b, a)) return b;
  if (Dim::Algebra::absorbs(a, b)) return a;
  return Dim::Algebra::opaque(Dim::Atom::Kind::kBroadcast, "broadcast", a, b, true);
}

bool operator==(const Dim& a, const Dim& b) {
  if (a.known_ != b.known_ || a.constant_ != b.constant_) return false;
  if (a.terms_ == b.terms_) return true;
  const auto equal = [](const Dim::Term& x, const Dim::Term& y) {
    return x.coefficient == y.coefficient &&
           std::ranges::equal(x.factors, y.factors, {}, &Dim::Atom::key, &Dim::Atom::key);
  };
  return a.terms_ && b.terms_ && std::ranges::equal(*a.terms_, *b.terms_, equal);
}

std::string to_string(const Dim& dim) {
  return Dim::Algebra::spelled(dim, &Dim::Atom::text);
}

bool same(const Dim& a, const Dim& b) {
  return !a.is_unknown() && a == b;
}

bool differ(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return a != b;
  return (a - b).is_negative() || (b - a).is_negative();
}

bool at_most(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return a.constant() <= b.constant();
  return (b - a).is_nonnegative();
}

Dim ceil_div(const Dim& a, const Dim& b) {
  return floor_div(a + (b - 1), b);
}

Dim better(const Dim& a, const Dim& b) {
  if (a.is_constant() || b.is_unknown()) return a;
  return b.is_constant() || a.is_unknown() ? b : a;
}

}  // namespace troupe::core
