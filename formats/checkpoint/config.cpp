#include "formats/checkpoint/config.hpp"

#include <cmath>

namespace troupe::core {
namespace {

constexpr int64_t kLargestSetting = 1 << 24;

// Deep nesting would be printed by recursion.
std::string brief(const Json& value) {
  constexpr size_t kMostLetters = 60;
  if (value.is_structured()) return value.is_array() ? "[...]" : "{...}";
  return printable(to_line(value).substr(0, kMostLetters));
}

}  // namespace

Config::Config(Json settings) : settings_(std::move(settings)) {}

const Json& Config::operator[](const std::string& name) const {
  static const Json kAbsent;
  const auto found = settings_.find(name);
  return found == settings_.end() ? kAbsent : *found;
}

void Config::add_defaults(const Json& defaults) {
  for (const auto& [name, value] : defaults.items())
    if (!settings_.contains(name)) set(name, value);
}

int64_t Config::size(const std::string& name, std::optional<int64_t> fallback) const {
  return !has(name) && fallback ? *fallback : integer(name, 1, kLargestSetting);
}

int64_t Config::count(const std::string& name, int64_t fallback) const {
  return has(name) ? integer(name, 0, kLargestSetting) : fallback;
}

int64_t Config::length(const std::string& name) const {
  return has(name) ? integer(name, 0, INT32_MAX) : 0;
}

double Config::number(const std::string& name, std::optional<double> fallback) const {
  if (!has(name) && fallback) return *fallback;
  const Json& value = (*this)[name];
  if (!value.is_number() || !std::isfinite(value.get<double>()) || value <= 0)
    refuse_as(name, "a positive number");
  return value.get<double>();
}

double Config::number_or_zero(const std::string& name) const {
  return (*this)[name] == 0 ? 0 : number(name, 0);
}

bool Config::flag(const std::string& name, bool fallback) const {
  if (!has(name)) return fallback;
  if (!(*this)[name].is_boolean()) refuse_as(name, "true or false");
  return (*this)[name].get<bool>();
}

std::string Config::text(const std::string& name, std::optional<std::string> fallback) const {
  if (!has(name) && fallback) return *fallback;
  if (!(*this)[name].is_string()) refuse_as(name, "a string");
  return (*this)[name].get<std::string>();
}

Config Config::section(const std::string& name) const {
  if (has(name) && !(*this)[name].is_object()) refuse_as(name, "an object");
  return Config(has(name) ? (*this)[name] : Json::object());
}

const Json& Config::list(const std::string& name, int64_t items) const {
  const Json& value = (*this)[name];
  if (!value.is_array() || std::ssize(value) != items)
    refuse_as(name, fmt::format("a list of {} items", items));
  return value;
}

void Config::expect(const std::string& name, const Json& implemented) const {
  if (has(name) && (*this)[name] != implemented) refuse(name);
}

void Config::refuse(const std::string& name) const {
  throw ModelError("the setting {} = {} is not supported", printable(name), brief((*this)[name]));
}

int64_t Config::integer(const std::string& name, int64_t least, int64_t most) const {
  const Json& value = (*this)[name];
  const double number = value.is_number() ? value.get<double>() : NAN;
  if (number != std::floor(number) || number < least || number > most)
    refuse_as(name, fmt::format("a whole number from {} to {}", least, most));
  return static_cast<int64_t>(number);
}

void Config::refuse_as(const std::string& name, std::string_view wanted) const {
  if (!has(name)) throw ModelError("the setting {} is missing", name);
  throw ModelError("the setting {} is {}, not {}", printable(name), brief((*this)[name]), wanted);
}

}  // namespace troupe::core
