#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/shape.hpp"

namespace troupe::core {

// An equation of Einsum, such as "...ij,...jk->...ik".
class Equation {
 public:
  // A letter's code, or else a small number for an axis that an ellipsis stands for.
  using Label = char;
  using Labels = std::string;
  static constexpr size_t kLabelCount = 128;

  struct Labelling {
    std::vector<Labels> inputs;
    Labels output;
  };

  explicit Equation(std::string_view text);

  // A label for each axis of operands of these ranks, where an unknown rank is negative. Nothing if
  // an ellipsis then stands for an unknown number of axes.
  std::optional<Labelling> label(const std::vector<int64_t>& ranks) const;

 private:
  struct Term {
    Labels letters;
    std::optional<size_t> ellipsis;  // how many letters come before it

    Labels with_ellipsis_of(int64_t axes) const;
  };

  static Term parse_term(std::string_view text);

  std::vector<Term> inputs_;
  Term output_;
};

}  // namespace troupe::core
