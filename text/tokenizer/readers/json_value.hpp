#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include <simdjson.h>

#include "base/function_ref.hpp"

// A tokenizer's files have up to a million values, which simdjson reads ten times as fast as the
// library that the rest of the project uses.
namespace troupe::core::tokenization {

// A view into a JsonFile. Asking for what it is not throws a ModelError that names it.
class JsonValue {
 public:
  JsonValue(simdjson::dom::element element, std::string_view name)
      : element_(element), name_(name) {}

  bool is_null() const { return element_.is_null(); }
  bool is_string() const { return element_.is_string(); }
  bool is_list() const { return element_.is_array(); }
  bool is_object() const { return element_.is_object(); }

  std::string_view string() const { return as<std::string_view>("a string"); }
  int64_t integer() const { return as<int64_t>("an integer"); }
  double number() const { return as<double>("a number"); }
  bool boolean() const { return as<bool>("true or false"); }

  // A member that is null counts as absent.
  std::optional<JsonValue> find(std::string_view name) const;
  JsonValue operator[](std::string_view name) const;
  bool flag(std::string_view name, bool otherwise) const;
  std::string_view string_or(std::string_view name, std::string_view otherwise) const;

  // The two items of a list.
  std::pair<JsonValue, JsonValue> pair() const;
  void for_each_item(FunctionRef<void(JsonValue)> visit) const;
  void for_each_member(FunctionRef<void(std::string_view name, JsonValue)> visit) const;

 private:
  template <class T>
  T as(std::string_view kind) const {
    T value{};
    if (element_.get(value) != simdjson::SUCCESS) refuse(kind);
    return value;
  }
  [[noreturn]] void refuse(std::string_view wanted_kind) const;

  simdjson::dom::element element_;
  std::string_view name_;
};

class JsonFile {
 public:
  explicit JsonFile(const std::filesystem::path& path);

  JsonValue root() const { return {document_.root(), "the content"}; }

 private:
  simdjson::dom::document document_;
};

}  // namespace troupe::core::tokenization
