#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/json.hpp"

namespace troupe::core {

// A checkpoint's settings, spelt as transformers spells them. A null counts as absent. A setting
// that is missing, or of the wrong kind, is refused by name.
class Config {
 public:
  explicit Config(Json settings);
  Config(const std::string& name, Json value) { set(name, std::move(value)); }

  const Json& json() const { return settings_; }
  // Null if it is absent.
  const Json& operator[](const std::string& name) const;
  bool has(const std::string& name) const { return !(*this)[name].is_null(); }

  void set(const std::string& name, Json value) { settings_[name] = std::move(value); }
  // Sets those that are not mentioned. One that is null stays so.
  void add_defaults(const Json& defaults);

  // Positive, and small enough for a product of two.
  int64_t size(const std::string& name, std::optional<int64_t> fallback = {}) const;
  // As size(), but it may be 0.
  int64_t count(const std::string& name, int64_t fallback = 0) const;
  // A number of tokens, or 0 if it is absent.
  int64_t length(const std::string& name) const;
  // Positive.
  double number(const std::string& name, std::optional<double> fallback = {}) const;
  // As number(), but 0 if it is absent or 0.
  double number_or_zero(const std::string& name) const;
  bool flag(const std::string& name, bool fallback = false) const;
  std::string text(const std::string& name, std::optional<std::string> fallback = {}) const;
  // Empty if it is absent.
  Config section(const std::string& name) const;
  // Checked to have so many items.
  const Json& list(const std::string& name, int64_t items) const;

  // For a setting of which only one value is implemented. It may be absent.
  void expect(const std::string& name, const Json& implemented) const;
  [[noreturn]] void refuse(const std::string& name) const;

 private:
  int64_t integer(const std::string& name, int64_t least, int64_t most) const;
  [[noreturn]] void refuse_as(const std::string& name, std::string_view wanted) const;

  Json settings_;
};

}  // namespace troupe::core
