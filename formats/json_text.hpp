#pragma once

#include <string>
#include <string_view>

// From a file as editors and Python write it to text that a strict JSON parser takes.
namespace troupe::core {

// Without a byte order mark. UTF-16 is refused by name.
std::string_view json_text_of(std::string_view file);

// Python writes the floats that JSON lacks as bare words. No setting that we read can be one.
std::string with_null_for_non_finite(std::string_view text);

}  // namespace troupe::core
