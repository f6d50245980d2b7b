#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"
#include "base/mapped_file.hpp"

namespace troupe::core {

// Files that may vanish at any time, shared with other processes and bounded in size. Nothing here
// throws for what the disk does: a file that cannot be read or written is one that is not there.
class CacheFolder {
 public:
  // A file that is being written. Nobody sees it before publish().
  class Draft {
   public:
    Draft(CacheFolder& folder, std::filesystem::path path, Descriptor descriptor);
    Draft(const Draft&) = delete;
    Draft& operator=(const Draft&) = delete;
    ~Draft();

    bool write(std::span<const std::byte> bytes);
    // Maps what was written. Null if it cannot.
    std::shared_ptr<MappedFile> map() const;
    void publish(std::string_view name);

   private:
    CacheFolder& folder_;
    std::filesystem::path path_;
    Descriptor descriptor_;
    uint64_t bytes_ = 0;
  };

  // An empty path is a folder that holds nothing.
  CacheFolder(std::filesystem::path path, uint64_t most_bytes);

  // Null if it is not there. This counts as a use.
  std::shared_ptr<MappedFile> open(std::string_view name) const;
  // The same for a file that was a draft; null also if anything has written to it since.
  std::shared_ptr<MappedFile> open_published(std::string_view name) const;
  // Null if a file of that size cannot be kept.
  std::unique_ptr<Draft> draft(uint64_t bytes);
  // Adds a few bytes in one step to the end of a file, which is made if need be.
  void append(std::string_view name, std::span<const std::byte> record);

 private:
  bool make_folder() const;
  void count_growth(uint64_t bytes);
  uint64_t evict() const;

  const std::filesystem::path path_;
  const uint64_t most_bytes_;
  std::mutex mutex_;
  uint64_t bytes_until_scan_ = 0;
};

}  // namespace troupe::core
