#include "compute/ops/linear_algebra/equation.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"

namespace troupe::core {

Equation::Equation(std::string_view text) {
  std::string compact(text);
  std::erase(compact, ' ');
  const size_t arrow = compact.find("->");
  std::array<int64_t, kLabelCount> uses{};
  const std::string_view left = std::string_view(compact).substr(0, arrow);
  for (size_t start = 0; start <= left.size();) {
    const size_t end = std::min(left.find(',', start), left.size());
    inputs_.push_back(parse_term(left.substr(start, end - start)));
    for (const Label letter : inputs_.back().letters) ++uses[letter];
    start = end + 1;
  }
  if (arrow == std::string::npos) {
    output_.ellipsis = 0;
    for (size_t letter = 0; letter < kLabelCount; ++letter)
      if (uses[letter] == 1) output_.letters += static_cast<Label>(letter);
    return;
  }
  output_ = parse_term(std::string_view(compact).substr(arrow + 2));
  for (const Label letter : output_.letters)
    if (std::exchange(uses[letter], 0) == 0)
      throw ModelError("the output's label {} is repeated, or in no operand", letter);
}

Equation::Term Equation::parse_term(std::string_view text) {
  constexpr std::string_view kEllipsis = "...";
  Term term;
  for (std::string_view rest = text; !rest.empty();) {
    const char next = rest.front();
    if ((next >= 'a' && next <= 'z') || (next >= 'A' && next <= 'Z')) {
      term.letters += next;
      rest.remove_prefix(1);
    } else if (rest.starts_with(kEllipsis) && !term.ellipsis) {
      term.ellipsis = term.letters.size();
      rest.remove_prefix(kEllipsis.size());
    } else {
      throw ModelError("the term \"{}\" is not letters with at most one ellipsis", text);
    }
  }
  return term;
}

Equation::Labels Equation::Term::with_ellipsis_of(int64_t axes) const {
  Labels labels = letters;
  // Counted from the last axis, as they broadcast.
  for (int64_t axis = 0; ellipsis && axis < axes; ++axis)
    labels.insert(*ellipsis, 1, static_cast<Label>(axis));
  return labels;
}

std::optional<Equation::Labelling> Equation::label(const std::vector<int64_t>& ranks) const {
  if (ranks.size() != inputs_.size())
    throw ModelError("the equation has {} operands, and the node {}", inputs_.size(), ranks.size());
  Labelling labelling;
  int64_t widest = 0;
  for (size_t i = 0; i < ranks.size(); ++i) {
    const Term& term = inputs_[i];
    if (ranks[i] < 0 && term.ellipsis) return std::nullopt;
    const int64_t unnamed = ranks[i] < 0 ? 0 : ranks[i] - std::ssize(term.letters);
    if (unnamed < 0 || (unnamed > 0 && !term.ellipsis))
      throw ModelError("operand {} has rank {}, but the labels \"{}\"", i, ranks[i], term.letters);
    widest = std::max(widest, unnamed);
    labelling.inputs.push_back(term.with_ellipsis_of(unnamed));
  }
  labelling.output = output_.with_ellipsis_of(widest);
  return labelling;
}

}  // namespace troupe::core
