#pragma once

#include <filesystem>
#include <optional>
#include <stop_token>
#include <string>

#include "base/descriptor.hpp"
#include "base/function_ref.hpp"
#include "formats/hub/revision.hpp"

namespace troupe::core::hub {

// One repository's part of the huggingface_hub library's cache:
//
//   models--OWNER--NAME/refs/main               holds a commit
//   models--OWNER--NAME/snapshots/COMMIT/FILE   links to a blob
//   models--OWNER--NAME/blobs/HASH              is HASH.incomplete until it is whole
//   .locks/models--OWNER--NAME/HASH.lock        is locked by whoever writes that blob
class Cache {
 public:
  using Download = FunctionRef<void(const std::filesystem::path& partial)>;

  Cache(const std::filesystem::path& root, std::string repository, std::stop_token stop);

  std::filesystem::path snapshot(const std::string& commit) const;
  std::optional<std::string> main_commit() const;
  void set_main_commit(const std::string& commit) const;

  // Makes the file appear in the revision's snapshot, and calls `download` if its blob is missing.
  void add(const Revision& revision, const std::string& name, Download download) const;

 private:
  Descriptor lock(const std::string& hash, const std::string& name) const;

  std::filesystem::path folder_;
  std::filesystem::path locks_;
  std::stop_token stop_;
};

}  // namespace troupe::core::hub
