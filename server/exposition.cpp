#include "server/exposition.hpp"

#include <fmt/format.h>

namespace troupe::server {

// The format escapes these three, and nothing else.
std::string Exposition::label(std::string_view name, std::string_view value) {
  std::string escaped;
  for (const char letter : value) {
    if (letter == '\\' || letter == '"' || letter == '\n') escaped += '\\';
    escaped += letter == '\n' ? 'n' : letter;
  }
  return fmt::format(R"({}="{}")", name, escaped);
}

void Exposition::add(const Family& family, const std::string& labels, double value,
                     const char* suffix) {
  std::string& lines = lines_by_family_[family.name];
  if (lines.empty())
    lines = fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", family.name, family.help, family.type);
  lines += fmt::format("{}{}{} {}\n", family.name, suffix, labels.empty() ? "" : "{" + labels + "}",
                       value);
}

std::string Exposition::text() const {
  std::string text;
  for (const auto& [name, lines] : lines_by_family_) text += lines;
  return text;
}

}  // namespace troupe::server
