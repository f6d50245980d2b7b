#include "tests/support/files.hpp"

#include <cstdlib>
#include <system_error>

#include "base/write_file.hpp"

namespace troupe::core {

ScratchFolder::ScratchFolder() {
  std::string name = std::filesystem::temp_directory_path() / "troupe-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::system_error(errno, std::generic_category());
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path ScratchFolder::write(const std::filesystem::path& name,
                                           std::string_view bytes) const {
  std::filesystem::path path = path_ / name;
  std::filesystem::create_directories(path.parent_path());
  write_file(path, bytes);
  return path;
}

std::shared_ptr<Buffer> buffer_of(std::string bytes) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  return Buffer::borrow(std::as_bytes(std::span(*owner)), owner);
}

}  // namespace troupe::core
