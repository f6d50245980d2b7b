#include "cli/complaints.hpp"

#include <cstdio>

#include "api/printable_message.hpp"

namespace troupe::cli {

void print_error(std::string_view message) {
  std::fprintf(stderr, "error: %s\n", core::printable_message(message).c_str());
}

void print_warning(std::string_view message) {
  std::fprintf(stderr, "warning: %s\n", core::printable_message(message).c_str());
}

}  // namespace troupe::cli
