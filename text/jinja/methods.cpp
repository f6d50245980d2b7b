// The methods of Python's strings, dicts and lists.

#include <algorithm>

#include "base/error.hpp"
#include "text/jinja/builtins.hpp"
#include "text/jinja/operators.hpp"
#include "text/jinja/printing.hpp"
#include "text/jinja/strings.hpp"

namespace troupe::core::jinja {
namespace {

Value list_of(Texts texts) {
  return Values(std::make_move_iterator(texts.begin()), std::make_move_iterator(texts.end()));
}

template <Text (*kChange)(const Text&)>
Value changing_method(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  return kChange(self.text());
}

template <Ends kEnds>
Value strip_method(const Value& self, const Arguments& arguments) {
  const auto [characters] = arguments.bind({{"chars", None()}});
  return stripped(self.text(), kEnds, characters.optional_text());
}

template <Ends kEnd>
bool has_at_end(const Text& text, const Text& wanted) {
  Budget::spend_on_bytes(wanted.size());
  return kEnd == Ends::kLeft ? text.bytes().starts_with(wanted.bytes())
                             : text.bytes().ends_with(wanted.bytes());
}

template <Ends kEnd>
Value has_affix_method(const Value& self, const Arguments& arguments) {
  const auto [affix] = arguments.bind({{"affix"}});
  return std::ranges::any_of(
      affix.is(SequenceKind::kTuple) ? affix.elements() : Values{affix},
      [&](const Value& choice) { return has_at_end<kEnd>(self.text(), choice.text()); });
}

template <Ends kEnd>
Value remove_affix_method(const Value& self, const Arguments& arguments) {
  const auto [affix] = arguments.bind({{"affix"}});
  const Text& text = self.text();
  if (!has_at_end<kEnd>(text, affix.text())) return self;
  const size_t size = affix.text().size();
  return kEnd == Ends::kLeft ? text.part(size) : text.part(0, text.size() - size);
}

Value split_method(const Value& self, const Arguments& arguments) {
  const auto [separator, most] = arguments.bind({{"sep", None()}, {"maxsplit", Integer{-1}}});
  return list_of(split(self.text(), separator.optional_text(), most.index()));
}

Value rsplit_method(const Value& self, const Arguments& arguments) {
  const auto [separator, most] = arguments.bind({{"sep", None()}, {"maxsplit", Integer{-1}}});
  const Value mirrored = separator.is<None>() ? separator : reversed(separator.text());
  Texts parts = split(reversed(self.text()), mirrored.optional_text(), most.index());
  std::ranges::reverse(parts);
  for (Text& part : parts) part = reversed(part);
  return list_of(std::move(parts));
}

Value splitlines_method(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  return list_of(split_lines(self.text()));
}

Value replace_method(const Value& self, const Arguments& arguments) {
  const auto [from, to, most] = arguments.bind({{"old"}, {"new"}, {"count", Integer{-1}}});
  return replaced(self.text(), from.text(), to.text(), most.index());
}

Value find_method(const Value& self, const Arguments& arguments) {
  const auto [wanted] = arguments.bind({{"sub"}});
  const size_t place = self.text().find(wanted.text().bytes());
  if (place == Text::kEnd) return Integer{-1};
  return Integer{count_characters(self.text().bytes().substr(0, place))};
}

Value rfind_method(const Value& self, const Arguments& arguments) {
  const auto [wanted] = arguments.bind({{"sub"}});
  const size_t after = reversed(self.text()).find(reversed(wanted.text()).bytes());
  if (after == Text::kEnd) return Integer{-1};
  const size_t place = self.text().size() - after - wanted.text().size();
  return Integer{count_characters(self.text().bytes().substr(0, place))};
}

Value count_method(const Value& self, const Arguments& arguments) {
  const Value wanted = arguments.bind({{"value"}})[0];
  if (!self.is<Text>())
    return Integer{std::ranges::count_if(
        self.elements(), [&](const Value& element) { return are_equal(element, wanted); })};
  if (wanted.text().empty()) return Integer{self.length() + 1};
  return Integer{split(self.text(), &wanted.text(), -1).size() - 1};
}

Value index_method(const Value& self, const Arguments& arguments) {
  const auto [wanted] = arguments.bind({{"value"}});
  if (!contains(self, wanted)) throw ModelError("index() does not find its argument");
  if (self.is<Text>()) return find_method(self, arguments);
  const Values& elements = self.get_if<Sequence>()->elements;
  size_t index = 0;
  while (!are_equal(elements[index], wanted)) ++index;
  return Integer{index};
}

Value join_method(const Value& self, const Arguments& arguments) {
  const auto [parts] = arguments.bind({{"iterable"}});
  Text joined;
  const Values elements = parts.elements();
  for (const Value& element : elements) {
    if (&element != &elements.front()) joined.append(self.text());
    joined.append(element.text());
  }
  return joined;
}

Text with_words_capitalized(const Text& text) {
  return title_case(text, [](std::string_view character) { return !has_case(character); });
}

Value format_method(const Value& self, const Arguments& arguments) {
  return brace_formatted(self.text(), arguments);
}

Value get_method(const Value& self, const Arguments& arguments) {
  const auto [key, fallback] = arguments.bind({{"key"}, {"default", None()}});
  return contains(self, key) ? *self.dict().find(key) : fallback;
}

Value items_method(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  return {items_of(self.dict()), SequenceKind::kView};
}

template <Value Dict::Entry::* kPart>
Value view_method(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  Values parts;
  for (const Dict::Entry& entry : self.dict().entries()) parts.push_back(entry.*kPart);
  return {std::move(parts), SequenceKind::kView};
}

Value copy_method(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  return self;
}

// A template sees a method where it may have meant an item, as in schema.items or part.title. So
// those that are not implemented are listed too.
struct Methods {
  Builtins implemented;
  std::vector<std::string_view> unsafe;  // they would change their subject
  std::vector<std::string_view> others;
};

const Methods& methods_of(const Value& subject) {
  static const Methods kOfString = {
      .implemented = {{"capitalize", changing_method<capitalized>},
                      {"count", count_method},
                      {"endswith", has_affix_method<Ends::kRight>},
                      {"find", find_method},
                      {"format", format_method},
                      {"index", index_method},
                      {"join", join_method},
                      {"lower", changing_method<lower_case>},
                      {"lstrip", strip_method<Ends::kLeft>},
                      {"removeprefix", remove_affix_method<Ends::kLeft>},
                      {"removesuffix", remove_affix_method<Ends::kRight>},
                      {"replace", replace_method},
                      {"rfind", rfind_method},
                      {"rsplit", rsplit_method},
                      {"rstrip", strip_method<Ends::kRight>},
                      {"split", split_method},
                      {"splitlines", splitlines_method},
                      {"startswith", has_affix_method<Ends::kLeft>},
                      {"strip", strip_method<Ends::kBoth>},
                      {"title", changing_method<with_words_capitalized>},
                      {"upper", changing_method<upper_case>}},
      .others = {"casefold", "center",    "encode",       "expandtabs", "format_map",
                 "isalnum",  "isalpha",   "isascii",      "isdecimal",  "isdigit",
                 "islower",  "isnumeric", "isidentifier", "isspace",    "isprintable",
                 "istitle",  "isupper",   "ljust",        "maketrans",  "partition",
                 "rindex",   "rjust",     "rpartition",   "swapcase",   "translate",
                 "zfill"}};
  static const Methods kOfDict = {.implemented = {{"copy", copy_method},
                                                  {"get", get_method},
                                                  {"items", items_method},
                                                  {"keys", view_method<&Dict::Entry::first>},
                                                  {"values", view_method<&Dict::Entry::second>}},
                                  .unsafe = {"clear", "pop", "popitem", "setdefault", "update"},
                                  .others = {"fromkeys"}};
  static const Methods kOfList = {
      .implemented = {{"copy", copy_method}, {"count", count_method}, {"index", index_method}},
      .unsafe = {"append", "clear", "extend", "insert", "pop", "remove", "reverse", "sort"}};
  static const Methods kOfTuple = {{{"count", count_method}, {"index", index_method}}};
  static const Methods kNone;
  if (subject.is<Text>()) return kOfString;
  if (subject.is<Dict>()) return kOfDict;
  if (subject.is(SequenceKind::kList)) return kOfList;
  return subject.is(SequenceKind::kTuple) || subject.is(SequenceKind::kRange) ? kOfTuple : kNone;
}

}  // namespace

std::optional<Value> method_of(const Value& subject, const Value& name) {
  const Methods& methods = methods_of(subject);
  const std::string_view wanted = name.text().bytes();
  if (const auto found = methods.implemented.find(wanted); found != methods.implemented.end()) {
    const Builtin method = found->second;
    return Value([=](const Arguments& arguments) { return method(subject, arguments); }, subject);
  }
  if (std::ranges::count(methods.unsafe, wanted) > 0) return name.as_missing(true);
  if (std::ranges::count(methods.others, wanted) == 0) return std::nullopt;
  const auto refuse = [name](const Arguments&) -> Value {
    throw ModelError("the method \"{}\" is not implemented", name.text().bytes());
  };
  return Value(refuse, name);
}

}  // namespace troupe::core::jinja
