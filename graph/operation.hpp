#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/tensor.hpp"

namespace troupe::core {

// The standard operators have the empty domain; Troupe's own have this one.
inline constexpr std::string_view kTroupeDomain = "troupe";
inline constexpr int kNewestOpset = 27;

// Graphs never get here: the importer lowers them to functions. A sparse tensor arrives dense, and
// a type as the int64 number of its element type.
using Attribute = std::variant<int64_t, float, std::string, Tensor, std::vector<int64_t>,
                               std::vector<float>, std::vector<std::string>>;

// An operator with its attributes: everything about a node except its wiring.
struct Operation {
  std::string type;
  std::map<std::string, Attribute, std::less<>> attributes;
  std::string domain;
  int version = kNewestOpset;  // the opset that the model imports for the domain
  int output_count = 1;

  static Operation own(std::string type, decltype(attributes) attributes = {}, int outputs = 1) {
    return {std::move(type), std::move(attributes), std::string(kTroupeDomain), 1, outputs};
  }
  static Operation cast_to(ElementType type) {
    return {"Cast", {{"to", static_cast<int64_t>(type)}}};
  }

  bool is(std::string_view standard_type) const { return domain.empty() && type == standard_type; }
  bool is_own(std::string_view own_type) const {
    return domain == kTroupeDomain && type == own_type;
  }
  bool has(std::string_view name) const { return attributes.contains(name); }

  // These throw for an attribute of another type. The forms without a fallback also throw for a
  // missing one, except the lists, which are then empty.
  int64_t integer(std::string_view name) const;
  int64_t integer(std::string_view name, int64_t fallback) const;
  bool flag(std::string_view name, bool fallback = false) const;
  float real(std::string_view name) const;
  float real(std::string_view name, float fallback) const;
  std::string text(std::string_view name) const;
  std::string text(std::string_view name, std::string_view fallback) const;
  Tensor tensor(std::string_view name) const;
  std::vector<int64_t> integers(std::string_view name) const;
  std::vector<float> reals(std::string_view name) const;
  std::vector<std::string> texts(std::string_view name) const;

  // The position of a string attribute among `options`; the first is the default.
  size_t choice(std::string_view name, std::initializer_list<std::string_view> options) const;

  friend bool operator==(const Operation&, const Operation&) = default;
};

// Such as "Add" or "troupe.Call".
std::string to_string(const Operation& operation);

// What a Constant holds, in whichever of its attributes.
Tensor constant_value(const Operation& operation);

// Appends bytes that are equal only for equal operations, or for equal tensors.
void append_key(std::string& key, const Operation& operation);
void append_key(std::string& key, const Tensor& tensor);

}  // namespace troupe::core
