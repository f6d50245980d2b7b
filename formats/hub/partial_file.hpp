#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "base/descriptor.hpp"

namespace troupe::core::hub {

// The start of a file that is being downloaded. Failures name the path and the system's reason.
class PartialFile {
 public:
  // Keeps what is there, and throws if the disk has no room for the rest.
  PartialFile(std::filesystem::path path, int64_t final_size);

  int64_t size() const { return size_; }
  void write(int64_t offset, std::string_view piece);
  // To the disk, so that a crash leaves no file with a good name and bad content.
  void flush() const;

 private:
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  Descriptor file_;
  int64_t size_ = 0;
};

}  // namespace troupe::core::hub
