#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "base/buffer.hpp"
#include "base/error.hpp"

// For tests of what reads files.
namespace troupe::core {

// A new folder that is removed with this object.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }
  // Makes the folders that `name` needs, and gives the file's path.
  std::filesystem::path write(const std::filesystem::path& name, std::string_view bytes) const;

 private:
  std::filesystem::path path_;
};

std::shared_ptr<Buffer> buffer_of(std::string bytes);

// The text that `attempt` returns, or else its error's message.
template <class Attempt>
std::string outcome_of(const Attempt& attempt) {
  try {
    return attempt();
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace troupe::core
