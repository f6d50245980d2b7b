#include "base/write_file.hpp"

#include <cerrno>
#include <fstream>
#include <system_error>

#include "base/error.hpp"

namespace troupe::core {

void write_file(const std::filesystem::path& path, FunctionRef<void(std::ostream&)> write) {
  std::ofstream file(path, std::ios::binary);
  if (file) write(file);
  if (file) file.close();
  if (!file)
    throw InputError("cannot write {}: {}", path.string(), std::generic_category().message(errno));
}

void write_file(const std::filesystem::path& path, std::string_view content) {
  write_file(path, [&](std::ostream& out) { out << content; });
}

}  // namespace troupe::core
