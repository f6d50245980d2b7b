#pragma once

#include <string_view>

namespace troupe::core {

// toml++ bounds the nesting of arrays and inline tables, but not that of dotted keys and headers,
// and overflows the stack on a long one. No cluster file has a use for them, so this throws an
// InputError for any word with a second dot, outside strings and comments.
void refuse_long_dotted_keys(std::string_view toml);

}  // namespace troupe::core
