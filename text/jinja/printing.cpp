#include "text/jinja/printing.hpp"

#include <utf8proc.h>

#include "base/error.hpp"
#include "text/jinja/numbers.hpp"
#include "text/jinja/strings.hpp"
#include "text/tokenizer/characters.hpp"

namespace troupe::core::jinja {
namespace {

std::string python_escape(int32_t code_point, char quote) {
  if (code_point == quote || code_point == '\\') return {'\\', static_cast<char>(code_point)};
  if (code_point == '\n') return "\\n";
  if (code_point == '\r') return "\\r";
  if (code_point == '\t') return "\\t";
  const char category = utf8proc_category_string(code_point)[0];
  if (code_point == ' ' || (category != 'C' && category != 'Z')) return "";
  if (code_point <= 0xFF) return fmt::format("\\x{:02x}", code_point);
  if (code_point <= 0xFFFF) return fmt::format("\\u{:04x}", code_point);
  return fmt::format("\\U{:08x}", code_point);
}

// As repr() does.
void print_as_element(Text& output, const Value& value) {
  if (value.is<Undefined>()) return output.append("Undefined");
  if (!value.is<Text>()) return print(output, value);
  const Text& text = value.text();
  const bool has_only_single = text.find("'") != Text::kEnd && text.find("\"") == Text::kEnd;
  const std::string_view quote = has_only_single ? "\"" : "'";
  output.append(quote);
  output.append(
      respelled(text, [&](int32_t code_point) { return python_escape(code_point, quote[0]); }));
  output.append(quote);
}

void print_elements(Text& output, const Values& elements) {
  for (const Value& element : elements) {
    if (&element != &elements.front()) output.append(", ");
    print_as_element(output, element);
  }
}

void print_dict(Text& output, const Dict& dict) {
  output.append("{");
  for (const Dict::Entry& entry : dict.entries()) {
    if (&entry != &dict.entries().front()) output.append(", ");
    print_as_element(output, entry.first);
    output.append(": ");
    print_as_element(output, entry.second);
  }
  output.append("}");
}

// `field` is what stands between the braces.
const Value& value_of_field(std::string_view field, size_t& next, const Arguments& arguments) {
  if (field.find_first_of(":!.[{") != std::string_view::npos)
    throw ModelError("the format {{{}}} is not implemented", field);
  const std::optional<Integer> index = field.empty() ? Integer{next++} : parse_integer(field);
  if (index && *index >= 0 && *index < std::ssize(arguments.positional))
    return arguments.positional[*index];
  Budget::spend(arguments.named.size());
  for (const auto& [name, value] : arguments.named)
    if (name.is_text(field)) return value;
  throw ModelError("the format {{{}}} has no argument", field);
}

}  // namespace

void print(Text& output, const Value& value) {
  if (value.is<Undefined>()) return;
  if (value.is<Text>()) return output.append(value.text());
  if (value.is<None>()) return output.append("None");
  if (value.is<bool>()) return output.append(value.is_true() ? "True" : "False");
  if (value.is<Integer>()) return output.append(fmt::format("{}", value.whole()));
  if (value.is<double>()) return output.append(float_text(*value.get_if<double>()));
  if (value.is<Dict>()) return print_dict(output, value.dict());
  const bool is_tuple = value.is(SequenceKind::kTuple);
  if (!is_tuple && !value.is(SequenceKind::kList))
    throw ModelError("printing {} is not implemented", value.description());
  output.append(is_tuple ? "(" : "[");
  print_elements(output, value.get_if<Sequence>()->elements);
  output.append(!is_tuple ? "]" : value.length() == 1 ? ",)" : ")");
}

Value printed(const Value& value) {
  if (value.is<Text>()) return value;
  Text text;
  print(text, value);
  return text;
}

Text percent_formatted(const Text& format, const Value& values) {
  const Values given = values.is(SequenceKind::kTuple) ? values.elements() : Values{values};
  Text result;
  size_t copied = 0;
  size_t used = 0;
  for (size_t sign = format.find("%"); sign != Text::kEnd; sign = format.find("%", copied)) {
    const std::string_view kind = tokenization::first_character(format.bytes().substr(sign + 1));
    if (kind != "%" && kind != "s" && kind != "d")
      throw ModelError("the format %{} is not implemented", kind);
    result.append(format, copied, kind == "%" ? sign + 1 : sign);
    copied = sign + 2;
    if (kind == "%") continue;
    if (used == given.size()) throw ModelError("a format has too few arguments");
    const Value& value = given[used++];
    print(result, kind == "s" ? value : Value(value.whole()));
  }
  if (used < given.size()) throw ModelError("a format has too many arguments");
  result.append(format, copied);
  return result;
}

Text brace_formatted(const Text& format, const Arguments& arguments) {
  const std::string_view bytes = format.bytes();
  Text result;
  size_t next = 0;
  for (size_t place = 0; place < bytes.size();) {
    const size_t brace = std::min(bytes.find_first_of("{}", place), bytes.size());
    const std::string_view rest = bytes.substr(brace);
    const bool is_doubled = rest.starts_with("{{") || rest.starts_with("}}");
    result.append(format, place, is_doubled ? brace + 1 : brace);
    place = brace + 2;
    if (is_doubled || rest.empty()) continue;
    const size_t end = rest.find('}');
    if (end == 0 || end == std::string_view::npos) throw ModelError("a format has a single brace");
    print(result, value_of_field(rest.substr(1, end - 1), next, arguments));
    place = brace + end + 1;
  }
  return result;
}

}  // namespace troupe::core::jinja
