#include "formats/hub/snapshot.hpp"

#include "base/complaints.hpp"
#include "base/error.hpp"
#include "base/printable.hpp"

namespace troupe::core::hub {

Snapshot::Snapshot(const Settings& settings, const std::string& repository,
                   const std::stop_token& stop)
    : cache_(settings.cache, repository, stop) {
  if (!settings.is_offline) ask_the_hub(settings, repository, stop);
  if (is_online()) {
    folder_ = cache_.snapshot(revision_.commit);
    for (const auto& [name, file] : revision_.files) names_.insert(name);
    return;
  }
  const std::optional<std::string> commit = cache_.main_commit();
  if (!commit)
    throw InputError(
        "there is no such file or folder, and the cache in {} has no such model\n"
        "  hint: unset HF_HUB_OFFLINE to download it",
        settings.cache.string());
  folder_ = cache_.snapshot(*commit);
  names_ = file_names_in(folder_);
}

std::filesystem::path Snapshot::fetch(const std::string& name) {
  if (!names_.contains(name)) throw ModelError("it lacks the file {}", printable(name));
  if (is_online())
    cache_.add(revision_, name, [&](const std::filesystem::path& partial) {
      remote_->download(revision_, name, partial);
    });
  return folder_ / name;
}

void Snapshot::keep() const {
  if (is_online()) cache_.set_main_commit(revision_.commit);
}

void Snapshot::ask_the_hub(const Settings& settings, const std::string& repository,
                           const std::stop_token& stop) {
  try {
    revision_ = remote_.emplace(settings, repository, stop).latest();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kCancelled || !cache_.main_commit()) throw;
    print_warning(error.within("using the cache's copy of " + repository).what());
    remote_.reset();
  }
}

}  // namespace troupe::core::hub
