#pragma once

#include <cstdint>
#include <string>

namespace troupe::core {

// Raises this process's limit on open files as far as it may and has use for, and gives it. The
// usual 1,024 is low only for the sake of programs that call select().
int64_t raise_descriptor_limit();

// Whether no more than a handful can still be opened.
bool is_short_of_descriptors();

// For an error: what the limit is, and where it is set.
std::string descriptor_limit_remark();

}  // namespace troupe::core
