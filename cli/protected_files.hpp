#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "cli/commands.hpp"

namespace troupe::cli {

// The files that a command reads or has promised to write, which nothing else may be written over.
class ProtectedFiles {
 public:
  // Throws if the report or the trace would overwrite one, or each other.
  static ProtectedFiles check(const Arguments& arguments, const Model& model);

  // Throws an InputError that names the flag and what is in its way.
  void expect_none_at(const std::filesystem::path& written, std::string_view flag) const;

 private:
  void add(const std::filesystem::path& path, std::string role);

  std::vector<std::pair<std::filesystem::path, std::string>> files_;
};

}  // namespace troupe::cli
