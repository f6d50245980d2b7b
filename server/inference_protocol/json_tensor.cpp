#include "server/inference_protocol/json_tensor.hpp"

#include <charconv>
#include <cmath>
#include <cstdlib>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/element_type.hpp"
#include "base/function_ref.hpp"
#include "base/shape.hpp"
#include "server/http/json_tokens.hpp"
#include "troupe/error.hpp"

namespace troupe::server {
namespace {

template <class... Args>
Error bad_tensor(fmt::format_string<Args...> format, Args&&... args) {
  return {Error::Kind::kInput, fmt::format(format, std::forward<Args>(args)...)};
}

std::string clipped(std::string_view word) {
  constexpr size_t kLongest = 40;
  return std::string(word.substr(0, kLongest)) + (word.size() > kLongest ? "..." : "");
}

// Hands out the elements of nested lists, and finds their shape on the way.
class NestedLists {
 public:
  NestedLists(std::string_view text, core::FunctionRef<void(std::string_view)> on_element)
      : tokens_(text), on_element_(on_element) {}

  Shape read() {
    read_value(0);
    if (!tokens_.has_ended()) throw unexpected();
    return shape_;
  }

 private:
  static constexpr int64_t kUnseen = -1;

  void read_value(size_t depth) {
    if (tokens_.take('[')) return read_list(depth);
    if (tokens_.take('{')) throw bad_tensor("it has an object where an element should be");
    if (tokens_.has_ended()) throw unexpected();
    const std::string_view word = tokens_.next();
    if (JsonTokens::is_punctuation(word.front()))
      throw bad_tensor("an element is missing before {}", word);
    if (depth != shape_.size()) throw ragged();
    has_elements_ = true;
    on_element_(word);
  }

  void read_list(size_t depth) {
    if (depth == core::Shape::kMaxRank) throw bad_tensor("it is nested too deeply");
    if (depth == shape_.size()) {
      if (has_elements_) throw ragged();
      shape_.push_back(kUnseen);
    }
    int64_t length = 0;
    for (; !tokens_.take(']'); ++length) {
      if (length > 0 && !tokens_.take(',')) throw unexpected();
      read_value(depth + 1);
    }
    if (shape_[depth] != kUnseen && shape_[depth] != length) throw ragged();
    shape_[depth] = length;
  }

  static Error ragged() { return bad_tensor("its rows differ in length"); }

  Error unexpected() {
    if (tokens_.has_ended()) return bad_tensor("its JSON ends too early");
    return bad_tensor("{} is out of place in its JSON", clipped(tokens_.next()));
  }

  JsonTokens tokens_;
  core::FunctionRef<void(std::string_view)> on_element_;
  Shape shape_;
  bool has_elements_ = false;
};

Error not_of_type(std::string_view word, ElementType type) {
  return bad_tensor("{} is not of type {}", clipped(word), to_string(type));
}

std::string string_element(std::string_view word, ElementType type) {
  const auto json = nlohmann::json::parse(word, nullptr, false);
  if (!json.is_string()) throw not_of_type(word, type);
  return json.get<std::string>();
}

double float_element(std::string_view word, ElementType type) {
  if (word == R"("NaN")") return NAN;
  if (word == R"("Infinity")") return INFINITY;
  if (word == R"("-Infinity")") return -INFINITY;
  double number = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
  if (end != word.end()) throw not_of_type(word, type);
  // Out of range, only strtod tells zero from infinity.
  return error == std::errc() ? number : std::strtod(std::string(word).c_str(), nullptr);
}

template <class T>
T integer_element(std::string_view word, ElementType type) {
  if (type == ElementType::kBool && word == "true") return 1;
  if (type == ElementType::kBool && word == "false") return 0;
  T number = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
  // Some languages write every number with a point.
  const std::string_view rest(end, word.end());
  if (error == std::errc::invalid_argument || (!rest.empty() && rest != ".0"))
    throw not_of_type(word, type);
  if (error != std::errc())
    throw bad_tensor("{} is out of range for {}", clipped(word), to_string(type));
  return number;
}

template <class T>
Tensor tensor_of(std::string_view text, ElementType type, const std::optional<Shape>& shape,
                 T (*read_element)(std::string_view, ElementType)) {
  std::vector<T> elements;
  const auto add = [&](std::string_view word) { elements.push_back(read_element(word, type)); };
  const Shape nesting = NestedLists(text, add).read();
  if (shape && nesting.size() > 1 && nesting != *shape)
    throw bad_tensor("its data is nested as [{}], but its shape is [{}]", fmt::join(nesting, ","),
                     fmt::join(*shape, ","));
  return Tensor::of(shape.value_or(nesting), elements);
}

// Refuses a number that the type would change.
Tensor narrowed(const Tensor& wide, ElementType type) {
  if (type == wide.type()) return wide;
  Tensor narrow = wide.cast(type);
  const Tensor again = narrow.cast(wide.type());
  const std::span<const int64_t> given = wide.elements<int64_t>();
  const auto changed = std::ranges::mismatch(given, again.elements<int64_t>()).in1;
  if (changed != given.end())
    throw bad_tensor("{} is out of range for {}", *changed, to_string(type));
  return narrow;
}

}  // namespace

Tensor read_json_tensor(std::string_view text, ElementType type,
                        const std::optional<Shape>& shape) {
  if (type == ElementType::kString) return tensor_of(text, type, shape, string_element);
  if (type == ElementType::kUint64) return tensor_of(text, type, shape, integer_element<uint64_t>);
  if (core::is_float(static_cast<core::ElementType>(type)))
    return tensor_of(text, type, shape, float_element).cast(type);
  return narrowed(tensor_of(text, type, shape, integer_element<int64_t>), type);
}

}  // namespace troupe::server
