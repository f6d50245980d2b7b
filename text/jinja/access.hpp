#pragma once

#include "text/jinja/value.hpp"

// What is missing gives an undefined value, but asking one of those throws.
namespace troupe::core::jinja {

// subject.name: a method, or else an item.
Value attribute_of(const Value& subject, const Value& name);
// subject[key]: an item, or else a method.
Value item_of(const Value& subject, const Value& key);
// subject[start:stop:step], with None for what is left out.
Value slice_of(const Value& subject, const Value& start, const Value& stop, const Value& step);
// What a filter's argument such as attribute="function.name" picks; for None, the subject itself.
Value item_at_path(Value subject, const Value& path);

}  // namespace troupe::core::jinja
