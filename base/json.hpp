#pragma once

#include <string>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/printable.hpp"
#include "base/quantity.hpp"

// Descriptions are made as JSON, and the text for people is read off that.
namespace troupe::core {

using Json = nlohmann::ordered_json;

// Names in a model may be any bytes.
inline std::string to_text(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

inline std::string to_line(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// A string, for a terminal.
inline std::string shown(const Json& text) {
  return printable(text.get<std::string>());
}

}  // namespace troupe::core
