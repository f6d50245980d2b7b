#include "text/jinja/loop.hpp"

#include <limits>

#include "base/error.hpp"

namespace troupe::core::jinja {

std::optional<Value> Loop::advance() {
  if (!has_element(begun_)) return std::nullopt;
  return elements_[begun_++];
}

Value Loop::attribute(const Value& name) {
  const std::string_view wanted = name.text().bytes();
  if (wanted == "index") return Integer{begun_};
  if (wanted == "index0") return Integer{begun_} - 1;
  if (wanted == "first") return begun_ == 1;
  if (wanted == "last") return !has_element(begun_);
  if (wanted == "length") return Integer{length()};
  if (wanted == "revindex") return Integer{length() - begun_} + 1;
  if (wanted == "revindex0") return Integer{length() - begun_};
  if (wanted == "previtem" && begun_ > 1) return elements_[begun_ - 2];
  if (wanted == "nextitem" && has_element(begun_)) return elements_[begun_];
  if (wanted == "depth") return Integer{1};
  if (wanted == "depth0") return Integer{0};
  if (wanted == "cycle" || wanted == "changed")
    throw ModelError("loop.{} is not implemented", wanted);
  return name.as_missing();
}

bool Loop::has_element(size_t index) {
  while (index >= elements_.size() && !is_closed_) {
    std::optional<Value> next = source_();
    if (!next) break;
    elements_.push_back(std::move(*next));
  }
  return index < elements_.size();
}

size_t Loop::length() {
  has_element(std::numeric_limits<size_t>::max());
  return elements_.size();
}

}  // namespace troupe::core::jinja
