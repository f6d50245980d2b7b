#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>

namespace troupe::core::hub {

struct RemoteFile {
  int64_t size = 0;
  // In hexadecimal: the SHA-256 of a file in Git LFS, and Git's own SHA-1 of any other.
  std::string hash;
};

// A repository at one commit.
struct Revision {
  std::string commit;
  std::map<std::string, RemoteFile> files;
};

// The hub's words become paths in the cache only if they pass these.
bool is_hash(std::string_view text);
bool stays_in_folder(std::string_view name);

// Whether the file has the content that `expected` describes.
bool has_content_of(const std::filesystem::path& file, const RemoteFile& expected);

}  // namespace troupe::core::hub
