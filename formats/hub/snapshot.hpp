#pragma once

#include <filesystem>
#include <optional>
#include <stop_token>
#include <string>

#include "formats/hub/cache.hpp"
#include "formats/hub/remote_repository.hpp"
#include "formats/model_folder.hpp"

namespace troupe::core::hub {

// A repository as a folder of the cache, into which files are fetched one by one. It is the hub's
// latest revision or, without the hub, what the cache has of the last one that was fetched.
class Snapshot {
 public:
  Snapshot(const Settings& settings, const std::string& repository, const std::stop_token& stop);

  bool is_online() const { return remote_.has_value(); }
  const std::filesystem::path& folder() const { return folder_; }
  // Of the files that can be had.
  const FileNames& names() const { return names_; }

  std::filesystem::path fetch(const std::string& name);
  // Makes this the revision that is used without the hub, once all that is needed has arrived.
  void keep() const;

 private:
  void ask_the_hub(const Settings& settings, const std::string& repository,
                   const std::stop_token& stop);

  Cache cache_;
  std::optional<RemoteRepository> remote_;
  Revision revision_;
  std::filesystem::path folder_;
  FileNames names_;
};

}  // namespace troupe::core::hub
