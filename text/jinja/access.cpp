#include "text/jinja/access.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "text/jinja/builtins.hpp"
#include "text/jinja/loop.hpp"
#include "text/jinja/numbers.hpp"
#include "text/jinja/strings.hpp"

namespace troupe::core::jinja {
namespace {

bool is_indexed(const Value& value) {
  return value.is<Text>() || value.is(SequenceKind::kList) || value.is(SequenceKind::kTuple) ||
         value.is(SequenceKind::kRange);
}

Text characters_between(const Text& text, int64_t start, int64_t stop) {
  return text.part(place_of_character(text.bytes(), start),
                   place_of_character(text.bytes(), std::max(start, stop)));
}

std::optional<Value> own_item(const Value& subject, const Value& key) {
  if (subject.is<Undefined>()) subject.fail_as("something with attributes or items");
  if (subject.is<Dict>()) {
    const Value* found = subject.dict().find(key);
    return found == nullptr ? std::nullopt : std::optional(*found);
  }
  if (!is_indexed(subject) || !key.is_whole()) return std::nullopt;
  const int64_t length = subject.length();
  const int64_t index = key.index() < 0 ? key.index() + length : key.index();
  if (index < 0 || index >= length) return std::nullopt;
  if (subject.is<Text>()) return characters_between(subject.text(), index, index + 1);
  return subject.get_if<Sequence>()->elements[index];
}

std::optional<Value> own_attribute(const Value& subject, const Value& name) {
  if (const auto* loop = subject.get_if<std::shared_ptr<Loop>>()) return (*loop)->attribute(name);
  if (const auto* space = subject.get_if<Namespace>()) {
    const Value* found = space->attributes->find(name);
    return found == nullptr ? std::nullopt : std::optional(*found);
  }
  return method_of(subject, name);
}

Value missing(const Value& key) {
  return key.as_missing(key.is<Text>() && key.text().bytes().starts_with("__"));
}

}  // namespace

Value attribute_of(const Value& subject, const Value& name) {
  if (auto attribute = own_attribute(subject, name)) return *attribute;
  if (auto item = own_item(subject, name)) return *item;
  return missing(name);
}

Value item_of(const Value& subject, const Value& key) {
  if (auto item = own_item(subject, key)) return *item;
  if (auto attribute = key.is<Text>() ? own_attribute(subject, key) : std::nullopt)
    return *attribute;
  return missing(key);
}

Value slice_of(const Value& subject, const Value& start, const Value& stop, const Value& step) {
  if (!is_indexed(subject)) subject.fail_as("something to slice");
  const int64_t length = subject.length();
  const int64_t stride = step.is<None>() ? 1 : step.index();
  if (stride == 0) throw ModelError("a slice has a step of zero");
  const int64_t lowest = stride > 0 ? 0 : -1;
  const int64_t highest = lowest + length;
  const auto place = [&](const Value& bound, int64_t usual) {
    if (bound.is<None>()) return usual;
    return std::clamp(bound.index() < 0 ? bound.index() + length : bound.index(), lowest, highest);
  };
  const int64_t first = place(start, stride > 0 ? lowest : highest);
  const int64_t end = place(stop, stride > 0 ? highest : lowest);
  if (subject.is<Text>() && stride == 1) return characters_between(subject.text(), first, end);

  const Values characters = subject.is<Text>() ? subject.elements() : Values();
  const Values& all = subject.is<Text>() ? characters : subject.get_if<Sequence>()->elements;
  Values chosen;
  for (int64_t i = first; stride > 0 ? i < end : i > end; i += stride) chosen.push_back(all[i]);
  if (!subject.is<Text>()) return {std::move(chosen), subject.get_if<Sequence>()->kind};
  Text text;
  for (const Value& character : chosen) text.append(character.text());
  return text;
}

Value item_at_path(Value subject, const Value& path) {
  if (path.is<None>()) return subject;
  if (!path.is<Text>()) return item_of(subject, path);
  const Text dot = trusted(".");
  for (Text& part : split(path.text(), &dot, -1)) {
    const std::optional<Integer> index = parse_integer(part.bytes());
    subject = item_of(subject, index && *index >= 0 ? Value(*index) : Value(std::move(part)));
  }
  return subject;
}

}  // namespace troupe::core::jinja
