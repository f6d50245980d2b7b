#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "base/content_hash.hpp"
#include "base/function_ref.hpp"
#include "base/mapped_file.hpp"
#include "cluster/cache_folder.hpp"

namespace troupe::core {

// False only if the file has held the same bytes from when it was mapped until now. `since` is when
// they were first read.
bool may_have_changed(const MappedFile& file, std::chrono::system_clock::time_point since);

// Remembers the hashes of parts of files, by each file's device, inode, size, mtime and ctime.
class FileHashes {
 public:
  explicit FileHashes(CacheFolder& folder) : folder_(folder) {}

  // What is remembered for this part of the file, or else what `compute` gives. `spacing` tells
  // apart the hashes of only some of a part's bytes.
  ContentHash get(const MappedFile& file, std::span<const std::byte> part,
                  FunctionRef<ContentHash()> compute, std::string_view spacing = {});

 private:
  using Range = std::pair<uint64_t, uint64_t>;  // offset and length
  using Hashes = std::map<Range, ContentHash>;

  Hashes& hashes_named(const std::string& name);

  CacheFolder& folder_;
  std::mutex mutex_;
  std::map<std::string, Hashes> files_;
};

}  // namespace troupe::core
