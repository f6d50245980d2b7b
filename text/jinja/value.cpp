#include "text/jinja/value.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "text/jinja/strings.hpp"
#include "text/tokenizer/characters.hpp"

namespace troupe::core::jinja {

Value::Value(Values elements, SequenceKind kind) {
  for (const Value& element : elements) hold(element);
  content_ = std::shared_ptr<const Sequence>(share(Sequence{std::move(elements), kind}));
}

Value::Value(Dict dict) {
  for (const auto& [key, value] : dict.entries()) hold(value);
  content_ = std::shared_ptr<const Dict>(share(std::move(dict)));
}

Value::Value(Function function, const Value& held)
    : content_(std::shared_ptr<const Function>(share(std::move(function)))) {
  hold(held);
}

Value::Value(std::shared_ptr<Loop> loop, const Value& held) : content_(std::move(loop)) {
  hold(held);
}

void Value::hold(const Value& other) {
  if (other.depth_ == kMostDepth) throw LimitError("a value nests more than {} deep", kMostDepth);
  depth_ = std::max(depth_, other.depth_ + 1);
}

Value Value::as_missing(bool is_unsafe) const {
  const auto* name = std::get_if<std::shared_ptr<const Text>>(&content_);
  return Undefined{name == nullptr ? nullptr : *name, is_unsafe};
}

Value Value::as_markup() const {
  Value marked = *this;
  marked.is_markup_ = true;
  return marked;
}

bool Value::is(SequenceKind kind) const {
  return is<Sequence>() && get_if<Sequence>()->kind == kind;
}

bool Value::is_true() const {
  if (is<Undefined>() || is<None>()) return false;
  if (is_number()) return number() != 0;
  if (is<Text>()) return !text().empty();
  if (is<Dict>() || (is<Sequence>() && !is(SequenceKind::kGenerator))) return length() > 0;
  return true;
}

const Text& Value::text() const {
  if (!is<Text>()) fail_as("a string");
  return *get_if<Text>();
}

const Dict& Value::dict() const {
  if (!is<Dict>()) fail_as("a mapping");
  return *get_if<Dict>();
}

Integer Value::whole() const {
  if (!is_whole()) fail_as("an integer");
  return is<bool>() ? Integer{*get_if<bool>()} : *get_if<Integer>();
}

long double Value::number() const {
  if (!is_number()) fail_as("a number");
  return is<double>() ? *get_if<double>() : static_cast<long double>(whole());
}

int64_t Value::index() const {
  constexpr Integer kBeyondAnySize = Integer{1} << 48;
  return std::clamp(whole(), -kBeyondAnySize, kBeyondAnySize);
}

size_t Value::length() const {
  if (is<Undefined>()) return 0;
  if (is<Text>()) return count_characters(text().bytes());
  if (is<Dict>()) return dict().entries().size();
  if (!is<Sequence>() || is(SequenceKind::kGenerator)) fail_as("something with a length");
  return get_if<Sequence>()->elements.size();
}

Values Value::elements() const {
  Values result;
  if (const auto* sequence = get_if<Sequence>()) {
    result.assign(sequence->elements.begin() + sequence->used, sequence->elements.end());
    if (is(SequenceKind::kGenerator)) sequence->used = sequence->elements.size();
  } else if (is<Dict>()) {
    for (const auto& [key, value] : dict().entries()) result.push_back(key);
  } else if (is<Text>()) {
    size_t start = 0;
    tokenization::for_each_character(text().bytes(), [&](std::string_view character) {
      result.emplace_back(text().part(start, start + character.size()));
      start += character.size();
    });
  } else if (!is<Undefined>()) {
    fail_as("something iterable");
  }
  return result;
}

std::string Value::description() const {
  if (const auto* undefined = get_if<Undefined>()) {
    if (undefined->name == nullptr) return "an undefined value";
    return fmt::format("the {} \"{}\"", undefined->is_unsafe ? "unsafe attribute" : "undefined",
                       undefined->name->bytes());
  }
  constexpr const char* kSequences[] = {"a list", "a tuple", "a range", "a view of a mapping",
                                        "a generator"};
  if (is<Sequence>()) return kSequences[static_cast<int>(get_if<Sequence>()->kind)];
  if (is<None>()) return "none";
  if (is<bool>()) return "a bool";
  if (is<Integer>()) return "an integer";
  if (is<double>()) return "a float";
  if (is<Text>()) return "a string";
  if (is<Dict>()) return "a mapping";
  if (is<Namespace>()) return "a namespace";
  return is<Function>() ? "a function" : "a loop";
}

void Value::fail_as(std::string_view wanted) const {
  throw ModelError("{} is used as {}", description(), wanted);
}

Dict::Key Dict::key_of(const Value& value) {
  if (value.is<None>()) return {};
  if (value.is<Text>()) return value.text().bytes();
  if (!value.is_number() || std::isnan(value.number()))
    throw ModelError("{} as a key is not implemented", value.description());
  return value.number();
}

const Value* Dict::value_at(const Key& key) const {
  if (const auto* bytes = std::get_if<std::string_view>(&key))
    Budget::spend_on_bytes(bytes->size());
  const auto found = places_.find(key);
  return found == places_.end() ? nullptr : &entries_[found->second].second;
}

const Value* Dict::find(const Value& key) const {
  const bool can_be_key = key.is<None>() || key.is<Text>() || key.is_number();
  return can_be_key ? value_at(key_of(key)) : nullptr;
}

const Value* Dict::find(std::string_view key) const {
  return value_at(key);
}

void Dict::set(const Value& key, Value value) {
  if (key.is<Text>()) Budget::spend_on_bytes(key.text().size());
  const auto [place, is_new] = places_.emplace(key_of(key), entries_.size());
  if (is_new)
    entries_.emplace_back(key, std::move(value));
  else
    entries_[place->second].second = std::move(value);
}

Values items_of(const Dict& dict) {
  Values items;
  for (const auto& [key, value] : dict.entries())
    items.emplace_back(Values{key, value}, SequenceKind::kTuple);
  return items;
}

}  // namespace troupe::core::jinja
