#pragma once

#include <concepts>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <variant>

#include "text/jinja/text.hpp"

namespace troupe::core::jinja {

class Dict;
class Loop;
class Value;
struct Arguments;
struct Sequence;

// Python's have no limit. These hold every number of a JSON schema, and overflow is an error.
using Integer = __int128;
using Values = BudgetedVector<Value>;
using Function = std::function<Value(const Arguments&)>;

// What a missing variable, attribute or item gives. It is empty and false, and fails elsewhere.
struct Undefined {
  std::shared_ptr<const Text> name;  // for messages; may be null
  bool is_unsafe = false;            // Python has it, but Jinja's sandbox hides it
};

struct None {};

// The only thing that a template can change. The rendering owns it, so cycles leak nothing.
struct Namespace {
  Dict* attributes;
};

// A view is what a dict's items() gives, and a generator what filters such as map give.
enum class SequenceKind { kList, kTuple, kRange, kView, kGenerator };

// What an expression gives, with the meaning that it has in Python. Copies share their content.
class Value {
 public:
  // So that whatever walks or destroys a value needs little stack.
  static constexpr int kMostDepth = 128;

  Value() = default;
  Value(Undefined undefined) : content_(std::move(undefined)) {}
  Value(None none) : content_(none) {}
  Value(Namespace space) : content_(space) {}
  template <std::same_as<bool> Bool>
  Value(Bool truth) : content_(truth) {}
  Value(Integer number) : content_(number) {}
  Value(double number) : content_(number) {}
  Value(Text text) : content_(std::shared_ptr<const Text>(share(std::move(text)))) {}
  Value(Values elements, SequenceKind kind = SequenceKind::kList);
  Value(Dict dict);
  // `held` is the deepest value that these keep alive.
  Value(Function function, const Value& held);
  Value(std::shared_ptr<Loop> loop, const Value& held);

  // Undefined, but named after this if it is a string.
  Value as_missing(bool is_unsafe = false) const;
  // A string that the filter `safe` has marked: whatever is added to it is escaped for HTML.
  Value as_markup() const;
  bool is_markup() const { return is_markup_; }

  template <class T>
  bool is() const {
    return get_if<T>() != nullptr;
  }
  template <class T>
  const T* get_if() const {
    if constexpr (std::is_same_v<T, Text> || std::is_same_v<T, Sequence> ||
                  std::is_same_v<T, Dict> || std::is_same_v<T, Function>) {
      const auto* shared = std::get_if<std::shared_ptr<const T>>(&content_);
      return shared == nullptr ? nullptr : shared->get();
    } else {
      return std::get_if<T>(&content_);
    }
  }
  bool is(SequenceKind kind) const;
  // A bool counts as a whole number.
  bool is_whole() const { return is<Integer>() || is<bool>(); }
  bool is_number() const { return is_whole() || is<double>(); }
  bool is_text(std::string_view bytes) const { return is<Text>() && text().bytes() == bytes; }
  bool is_true() const;

  // These throw if it is something else.
  const Text& text() const;
  const Dict& dict() const;
  Integer whole() const;
  long double number() const;
  // A whole number that is brought within what an index or a count can be.
  int64_t index() const;
  // Null for None.
  const Text* optional_text() const { return is<None>() ? nullptr : &text(); }

  size_t length() const;
  // What a loop visits. A generator gives each element only once.
  Values elements() const;

  // As in "a string", or for an undefined value, what is missing.
  std::string description() const;
  [[noreturn]] void fail_as(std::string_view wanted) const;

 private:
  void hold(const Value& other);

  std::variant<Undefined, None, bool, Integer, double, Namespace, std::shared_ptr<const Text>,
               std::shared_ptr<const Sequence>, std::shared_ptr<const Dict>,
               std::shared_ptr<const Function>, std::shared_ptr<Loop>>
      content_;
  int depth_ = 0;
  bool is_markup_ = false;
};

struct Sequence {
  Values elements;
  SequenceKind kind;
  mutable size_t used = 0;  // how many a generator has given
};

// Keeps its keys in the order in which they came. A key is None, a number or a string.
class Dict {
 public:
  using Entry = std::pair<Value, Value>;

  const BudgetedVector<Entry>& entries() const { return entries_; }
  const Value* find(const Value& key) const;
  const Value* find(std::string_view key) const;
  void set(const Value& key, Value value);

 private:
  // A string's bytes are its entry's.
  using Key = std::variant<std::monostate, long double, std::string_view>;

  static Key key_of(const Value& value);
  const Value* value_at(const Key& key) const;

  BudgetedVector<Entry> entries_;
  std::map<Key, size_t, std::less<>, Budgeted<std::pair<const Key, size_t>>> places_;
};

// Each entry as a tuple.
Values items_of(const Dict& dict);

}  // namespace troupe::core::jinja
