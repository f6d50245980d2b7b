#include "api/printable_message.hpp"

#include "base/printable.hpp"

namespace troupe::core {

std::string printable_message(std::string_view message) {
  constexpr std::string_view kFurtherLine = "\n  ";
  std::string shown;
  for (;;) {
    const size_t end = message.find(kFurtherLine);
    shown += printable(message.substr(0, end));
    if (end == std::string_view::npos) return shown;
    shown += kFurtherLine;
    message.remove_prefix(end + kFurtherLine.size());
  }
}

}  // namespace troupe::core
