#pragma once

#include "base/mapped_file.hpp"

namespace troupe::core {

// A mapped file that keeps its bytes. Under the lease of fcntl(2), whoever opens the file to write
// to it, or truncates it, waits until this process has put a copy in the mapping's place. So
// processes can share a weight's pages, and no request has to check them.
class LeasedFile final : public MappedFile {
 public:
  // `file` is open only for reading. Copies are made in the folder of `path`, or else in memory.
  LeasedFile(Descriptor file, const std::filesystem::path& path);
  ~LeasedFile() override;

  // Optional. It starts, in the background, what would hold up the first lease.
  static void prepare_for_leases();

  // Fails for another user's file, for one that is open for writing, and on most network disks.
  bool take_lease();
  // What keeps the bytes without a lease. Fails if there is no room.
  bool map_private_copy();

  // Puts the file first in line for eviction, and lets the system forget that part's pages.
  void mark_as_spent(std::span<const std::byte> part) const;

 private:
  friend class LeaseWatcher;

  Descriptor file_;
};

}  // namespace troupe::core
