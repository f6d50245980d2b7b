// The operators that compare.

#include <algorithm>

#include "base/error.hpp"
#include "text/jinja/operators.hpp"

namespace troupe::core::jinja {
namespace {

bool are_equal_dicts(const Dict& left, const Dict& right) {
  const auto is_in_right = [&](const Dict::Entry& entry) {
    const Value* other = right.find(entry.first);
    return other != nullptr && are_equal(entry.second, *other);
  };
  return left.entries().size() == right.entries().size() &&
         std::ranges::all_of(left.entries(), is_in_right);
}

bool are_equal_sequences(const Sequence& left, const Sequence& right) {
  if (left.kind != right.kind) return false;
  if (left.kind == SequenceKind::kGenerator) return &left == &right;
  if (left.kind == SequenceKind::kView)
    return std::ranges::is_permutation(left.elements, right.elements, are_equal);
  return std::ranges::equal(left.elements, right.elements, are_equal);
}

// The first elements that differ decide.
std::partial_ordering compare_sequences(const Values& left, const Values& right) {
  const auto [first, second] = std::ranges::mismatch(left, right, are_equal);
  if (first == left.end() || second == right.end()) return left.size() <=> right.size();
  return compare(*first, *second);
}

}  // namespace

bool are_equal(const Value& left, const Value& right) {
  Budget::spend();
  if ((left.is_number() && right.is_number()) || (left.is<Text>() && right.is<Text>()))
    return is_eq(compare(left, right));
  if (left.is<Sequence>() && right.is<Sequence>())
    return are_equal_sequences(*left.get_if<Sequence>(), *right.get_if<Sequence>());
  if (left.is<Dict>() && right.is<Dict>()) return are_equal_dicts(left.dict(), right.dict());
  if (left.is<Namespace>() && right.is<Namespace>())
    return left.get_if<Namespace>()->attributes == right.get_if<Namespace>()->attributes;
  if (left.is<Function>()) return left.get_if<Function>() == right.get_if<Function>();
  return (left.is<None>() && right.is<None>()) || (left.is<Undefined>() && right.is<Undefined>());
}

std::partial_ordering compare(const Value& left, const Value& right) {
  Budget::spend();
  if (left.is_whole() && right.is_whole()) return left.whole() <=> right.whole();
  if (left.is_number() && right.is_number()) return left.number() <=> right.number();
  if (left.is<Text>() && right.is<Text>()) {
    Budget::spend_on_bytes(std::min(left.text().size(), right.text().size()));
    return left.text().bytes() <=> right.text().bytes();
  }
  for (const SequenceKind kind : {SequenceKind::kList, SequenceKind::kTuple})
    if (left.is(kind) && right.is(kind))
      return compare_sequences(left.get_if<Sequence>()->elements,
                               right.get_if<Sequence>()->elements);
  throw ModelError("{} cannot be compared with {}", left.description(), right.description());
}

bool contains(const Value& container, const Value& element) {
  if (container.is<Text>()) return container.text().find(element.text().bytes()) != Text::kEnd;
  if (container.is<Dict>()) {
    if (element.is<Dict>() || element.is(SequenceKind::kList)) element.fail_as("a key");
    return container.dict().find(element) != nullptr;
  }
  return std::ranges::any_of(container.elements(),
                             [&](const Value& other) { return are_equal(element, other); });
}

}  // namespace troupe::core::jinja
