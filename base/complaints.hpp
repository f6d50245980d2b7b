#pragma once

#include <string_view>

// Each goes to standard error, made printable, since it may quote any bytes of a model. Any thread
// may call these, and a failure to write is ignored.
namespace troupe::core {

void print_error(std::string_view message);
void print_warning(std::string_view message);

}  // namespace troupe::core
