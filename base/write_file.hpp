#pragma once

#include <filesystem>
#include <iosfwd>
#include <string_view>

#include "base/function_ref.hpp"

// Everything here throws an InputError that names the path and the system's reason.
namespace troupe::core {

// New content for a file, which stays as it was until commit(). A symbolic link is followed, and
// the file keeps its permissions. A pipe, a device or /dev/stdout is written to at once.
class PendingFile {
 public:
  PendingFile(std::filesystem::path path, FunctionRef<void(std::ostream&)> write);
  PendingFile(PendingFile&& other) noexcept;
  PendingFile& operator=(PendingFile&&) = delete;
  ~PendingFile();

  void commit();

 private:
  explicit PendingFile(std::filesystem::path path) : path_(std::move(path)) {}

  int open_draft();
  void overwrite_in_place() const;
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  std::filesystem::path target_;  // where its links lead
  std::filesystem::path draft_;
};

// All of it or, if that fails, nothing.
void write_file(const std::filesystem::path& path, FunctionRef<void(std::ostream&)> write);
void write_file(const std::filesystem::path& path, std::string_view content);

// Whether writing to the first would replace the second, under whatever names.
bool would_overwrite(const std::filesystem::path& written, const std::filesystem::path& other);

}  // namespace troupe::core
