#pragma once

#include <array>
#include <string>
#include <string_view>

#include <fmt/core.h>

namespace troupe::core {

// With an SI prefix, such as "1.35 GB" or "20 us".
inline std::string quantity(double amount, std::string_view unit) {
  constexpr std::array<std::string_view, 9> kPrefixes = {"n", "u", "m", "", "k",
                                                         "M", "G", "T", "P"};
  size_t prefix = 3;
  for (; amount > 0 && amount < 0.9995 && prefix > 0; amount *= 1000) --prefix;
  for (; amount >= 999.5 && prefix + 1 < kPrefixes.size(); amount /= 1000) ++prefix;
  return fmt::format("{:.3g} {}{}", amount, kPrefixes[prefix], unit);
}

}  // namespace troupe::core
