#include "text/jinja/arguments.hpp"

#include "base/error.hpp"

namespace troupe::core::jinja {

std::vector<const Value*> Arguments::match(std::span<const std::string_view> names) const {
  if (positional.size() > names.size())
    throw ModelError("a call passes {} arguments, where at most {} are taken", positional.size(),
                     names.size());
  Budget::spend(names.size() * (1 + named.size()));
  std::vector<const Value*> given(names.size());
  for (size_t i = 0; i < positional.size(); ++i) given[i] = &positional[i];
  for (const auto& [key, value] : named) {
    const std::string_view name = key.text().bytes();
    const size_t place = std::ranges::find(names, name) - names.begin();
    if (place == names.size()) throw ModelError("a call passes the unknown argument \"{}\"", name);
    if (given[place] != nullptr) throw ModelError("a call passes the argument \"{}\" twice", name);
    given[place] = &value;
  }
  return given;
}

Arguments Arguments::after(size_t count) const {
  return {Values(positional.begin() + std::min(count, positional.size()), positional.end()), named};
}

const Value& Arguments::fallback(const Parameter& parameter) {
  if (!parameter.fallback) throw ModelError("a call lacks the argument \"{}\"", parameter.name);
  return *parameter.fallback;
}

}  // namespace troupe::core::jinja
