#include "tests/support/literals.hpp"

#include <algorithm>
#include <cctype>

#include "base/numbers.hpp"
#include "compute/kernel.hpp"
#include "tests/support/files.hpp"

namespace troupe::core {
namespace {

constexpr std::pair<std::string_view, ElementType> kShortNames[] = {
    {"f16", kFloat16}, {"f32", kFloat32}, {"f64", kFloat64}, {"bf16", kBfloat16}, {"i8", kInt8},
    {"i16", kInt16},   {"i32", kInt32},   {"i64", kInt64},   {"u8", kUint8},      {"u16", kUint16},
    {"u32", kUint32},  {"u64", kUint64},  {"str", kString},  {"", kUndefined}};

ElementType parse_type(std::string_view text) {
  for (const auto& [name, type] : kShortNames)
    if (name == text) return type;
  for (int64_t number = 1;; ++number)  // This throws past the last type.
    if (const ElementType type = element_type_numbered(number); to_string(type) == text)
      return type;
}

std::string short_name(ElementType type) {
  for (const auto& [name, named] : kShortNames)
    if (named == type) return std::string(name);
  return to_string(type);
}

std::vector<std::string> split_at(std::string_view text, char separator) {
  std::vector<std::string> parts(text.empty() ? 0 : 1);
  for (char c : text) {
    if (c == separator)
      parts.emplace_back();
    else
      parts.back() += c;
  }
  return parts;
}

std::string_view between(std::string_view text, char open, char close) {
  const size_t start = text.find(open) + 1;
  return text.substr(start, text.find(close, start) - start);
}

bool is_number(std::string_view text) {
  return !text.empty() && (std::isdigit(text[0]) != 0 || text[0] == '-');
}

Dims parse_dims(std::string_view text) {
  Dims dims;
  for (const std::string& word : split_at(text, ','))
    dims.push_back(word == "?" ? Dim() : is_number(word) ? std::stoll(word) : Dim::symbol(word));
  return dims;
}

Attribute parse_attribute(const std::string& text) {
  if (text.ends_with('}')) return parse_value(text).tensor();
  const bool is_list = text.starts_with('[');
  const auto words = is_list ? split_at(between(text, '[', ']'), ',') : std::vector{text};
  if (!std::ranges::all_of(words, is_number)) return is_list ? Attribute(words) : text;
  const bool is_real = text.find('.') != std::string::npos;
  std::vector<float> reals;
  std::vector<int64_t> integers;
  for (const std::string& word : words) {
    reals.push_back(std::stof(word));
    if (!is_real) integers.push_back(std::stoll(word));
  }
  if (is_real) return is_list ? Attribute(reals) : reals[0];
  return is_list ? Attribute(integers) : integers[0];
}

template <class Item, class Show>
std::string joined(const std::vector<Item>& items, std::string_view separator, Show show_item) {
  std::string text;
  for (size_t i = 0; i < items.size(); ++i) {
    if (i > 0) text += separator;
    text += show_item(items[i]);
  }
  return text;
}

std::string show_element(const Tensor& tensor, int64_t index) {
  if (tensor.type() == kString) return tensor.data<std::string>()[index];
  if (tensor.type() == kUint64) return std::to_string(tensor.data<uint64_t>()[index]);
  if (!is_float(tensor.type())) return std::to_string(integer_at(tensor, index));
  const std::string text = fmt::format("{:.5g}", number_at(tensor, index));
  return text == "-nan" ? "nan" : text;
}

}  // namespace

Fact parse_fact(std::string_view text) {
  if (text == "none") return Fact::none();
  if (text.starts_with("seq<")) {
    const Fact item = parse_fact(between(text, '<', '>'));
    return Fact::sequence(item.type, item.shape, Dim::unknown());
  }
  Fact fact{parse_type(text.substr(0, text.find('[')))};
  if (between(text, '[', ']') != "...") fact.shape = parse_dims(between(text, '[', ']'));
  if (!text.ends_with('}')) return fact;
  if (fact.type != kInt64 && fact.type != kInt32) return Fact::constant(parse_value(text).tensor());
  return Fact::of_elements(fact.type, fact.shape.concrete().value(),
                           parse_dims(between(text, '{', '}')));
}

Value parse_value(std::string_view text) {
  if (text == "none") return {};
  if (text.starts_with("seq(")) {
    Value sequence = Sequence{};
    for (const std::string& item : split_at(between(text, '(', ')'), ';'))
      sequence.insert_item(std::ssize(sequence.sequence().items), parse_value(item).tensor());
    return sequence;
  }
  const Fact fact = parse_fact(text.substr(0, text.find('{')));
  Tensor tensor(fact.type, fact.shape.concrete().value());
  const std::vector<std::string> words = split_at(between(text, '{', '}'), ',');
  if (std::ssize(words) != tensor.size())
    throw std::logic_error(fmt::format("{} has the wrong number of elements", text));
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (fact.type == kString)
      tensor.mutable_data<std::string>()[i] = words[i];
    else if (is_float(fact.type))
      set_number(tensor, i, std::stod(words[i]));
    else
      set_integer(tensor, i, static_cast<int64_t>(std::stoull(words[i])));
  }
  return tensor;
}

Operation parse_operation(std::string_view text) {
  const std::vector<std::string> words = split_at(text, ' ');
  const std::string& head = words[0];
  Operation operation{head.substr(0, head.find_first_of("-:"))};
  if (const size_t dot = operation.type.rfind('.'); dot != std::string::npos) {
    operation.domain = operation.type.substr(0, dot);
    operation.type.erase(0, dot + 1);
  }
  if (const size_t dash = head.find('-'); dash != std::string::npos)
    operation.version = std::stoi(head.substr(dash + 1));
  if (const size_t colon = head.find(':'); colon != std::string::npos)
    operation.output_count = std::stoi(head.substr(colon + 1));
  for (size_t i = 1; i < words.size(); ++i) {
    const size_t equals = words[i].find('=');
    operation.attributes[words[i].substr(0, equals)] = parse_attribute(words[i].substr(equals + 1));
  }
  return operation;
}

std::string show(const Fact& fact) {
  if (fact.value) return show(Value(fact.value));
  if (!fact.is_tensor() && !fact.is_sequence()) return to_string(fact);
  std::string text = short_name(fact.type) + to_string(fact.shape);
  if (!fact.symbolic_elements.empty())
    text +=
        "{" + joined(fact.symbolic_elements, ",", [](const Dim& d) { return to_string(d); }) + "}";
  if (fact.is_sequence()) text = "seq<" + text + ">";
  return fact.may_be_none ? "optional<" + text + ">" : text;
}

std::string show(const Value& value) {
  if (value.is_sequence())
    return "seq(" +
           joined(value.sequence().items, ";", [](const Tensor& t) { return show(Value(t)); }) +
           ")";
  if (!value.is_tensor()) return to_string(value);
  const Tensor& tensor = value.tensor();
  std::string text = short_name(tensor.type()) + to_string(tensor.shape()) + "{";
  for (int64_t i = 0; i < tensor.size(); ++i) text += (i > 0 ? "," : "") + show_element(tensor, i);
  return text + "}";
}

std::string show(const std::vector<Value>& values) {
  return joined(values, " ", [](const Value& value) { return show(value); });
}

std::string inferred(std::string_view operation, const std::vector<std::string_view>& facts) {
  Facts inputs(facts.size());
  std::ranges::transform(facts, inputs.begin(), parse_fact);
  return outcome_of([&] {
    return joined(Kernel(parse_operation(operation)).infer(inputs), " ",
                  [](const Fact& fact) { return show(fact); });
  });
}

std::string computed(std::string_view operation, const std::vector<std::string_view>& values) {
  std::vector<Value> inputs(values.size());
  std::ranges::transform(values, inputs.begin(), parse_value);
  return outcome_of([&] { return show(Kernel(parse_operation(operation)).evaluate(inputs)); });
}

}  // namespace troupe::core
