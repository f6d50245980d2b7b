#pragma once

#include <array>
#include <string>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

// Descriptions are made as JSON, and the text for people is read off that.
namespace troupe::core {

using Json = nlohmann::ordered_json;

// Names in a model may be any bytes.
inline std::string to_text(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

// With an SI prefix, such as "1.35 GB".
inline std::string quantity(double amount, std::string_view unit) {
  constexpr std::array<std::string_view, 6> kPrefixes = {"", "k", "M", "G", "T", "P"};
  size_t prefix = 0;
  for (; amount >= 999.5 && prefix + 1 < kPrefixes.size(); amount /= 1000) ++prefix;
  return fmt::format("{:.3g} {}{}", amount, kPrefixes[prefix], unit);
}

}  // namespace troupe::core
