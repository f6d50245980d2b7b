#include <ctime>

#include "base/error.hpp"
#include "text/jinja/builtins.hpp"
#include "text/jinja/numbers.hpp"
#include "text/jinja/printing.hpp"
#include "text/tokenizer/characters.hpp"

namespace troupe::core::jinja {
namespace {

Value range_function(const Arguments& arguments) {
  // As in Jinja's sandbox.
  constexpr size_t kLongestRange = 100'000;
  const auto [first, second, step] =
      arguments.bind({{"start"}, {"stop", None()}, {"step", Integer{1}}});
  const Integer stop = (second.is<None>() ? first : second).whole();
  if (step.whole() == 0) throw ModelError("a range has a step of zero");
  Values numbers;
  for (Integer next = second.is<None>() ? 0 : first.whole();
       step.whole() > 0 ? next < stop : next > stop; next = checked_sum(next, step.whole())) {
    if (numbers.size() == kLongestRange)
      throw LimitError("a range has more than {} numbers", kLongestRange);
    numbers.emplace_back(next);
  }
  return {std::move(numbers), SequenceKind::kRange};
}

// From a mapping or a list of pairs, and then from keywords.
Dict dict_from(const Arguments& arguments) {
  const auto [first] = Arguments{arguments.positional}.bind({{"mapping", Values()}});
  if (first.is<Undefined>()) first.fail_as("a mapping");
  Dict dict;
  for (const Value& pair : first.is<Dict>() ? items_of(first.dict()) : first.elements()) {
    const auto [key, value] = Arguments{pair.elements()}.bind({{"key"}, {"value"}});
    dict.set(key, value);
  }
  for (const auto& [name, value] : arguments.named) dict.set(name, value);
  return dict;
}

Value raise_exception_function(const Arguments& arguments) {
  const auto [message] = arguments.bind({{"message"}});
  throw InputError("{}", printed(message).text().bytes());
}

Value strftime_now_function(const Arguments& arguments) {
  constexpr size_t kLongestTime = 1024;
  const auto [format] = arguments.bind({{"format"}});
  Budget::spend(kLongestTime + format.text().size());
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  std::string time(kLongestTime, '\0');
  const std::string terminated(format.text().bytes());
  time.resize(std::strftime(time.data(), time.size(), terminated.c_str(), &local));
  return Text(tokenization::repaired(time), format.text().least_trust());
}

}  // namespace

Dict global_functions(Namespaces& namespaces) {
  Dict functions;
  const auto define = [&](std::string_view name, Function function) {
    functions.set(trusted(name), Value(std::move(function), {}));
  };
  define("dict", dict_from);
  define("namespace", [&namespaces](const Arguments& arguments) {
    return Namespace{&namespaces.emplace_back(dict_from(arguments))};
  });
  define("raise_exception", raise_exception_function);
  define("range", range_function);
  define("strftime_now", strftime_now_function);
  return functions;
}

}  // namespace troupe::core::jinja
