#include "base/complaints.hpp"

#include <cstdio>

#include "base/printable.hpp"

namespace troupe::core {

void print_error(std::string_view message) {
  std::fprintf(stderr, "error: %s\n", printable_message(message).c_str());
}

void print_warning(std::string_view message) {
  std::fprintf(stderr, "warning: %s\n", printable_message(message).c_str());
}

}  // namespace troupe::core
