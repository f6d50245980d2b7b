#include "formats/hub/cache.hpp"

#include <fstream>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/complaints.hpp"
#include "base/error.hpp"
#include "base/sleep.hpp"
#include "base/write_file.hpp"

namespace troupe::core::hub {
namespace {

namespace fs = std::filesystem;

bool has_size(const fs::path& file, int64_t size) {
  std::error_code missing;
  return std::cmp_equal(fs::file_size(file, missing), size);
}

// Some versions of the library remove a lock's file when they let go of it.
bool is_still_named(const Descriptor& file) {
  struct stat status{};
  return fstat(file.get(), &status) == 0 && status.st_nlink > 0;
}

}  // namespace

Cache::Cache(const fs::path& root, std::string repository, std::stop_token stop)
    : folder_(root / ("models--" + repository.replace(repository.find('/'), 1, "--"))),
      locks_(root / ".locks" / folder_.filename()),
      stop_(std::move(stop)) {}

fs::path Cache::snapshot(const std::string& commit) const {
  return folder_ / "snapshots" / commit;
}

std::optional<std::string> Cache::main_commit() const {
  std::string commit;
  std::ifstream(folder_ / "refs/main") >> commit;
  if (!is_hash(commit) || !fs::is_directory(snapshot(commit))) return std::nullopt;
  return commit;
}

void Cache::set_main_commit(const std::string& commit) const {
  if (main_commit() == commit) return;
  fs::create_directories(folder_ / "refs");
  write_file(folder_ / "refs/main", commit);
}

void Cache::add(const Revision& revision, const std::string& name, Download download) const {
  const RemoteFile& file = revision.files.at(name);
  const fs::path link = snapshot(revision.commit) / name;
  if (has_size(link, file.size)) return;

  const fs::path blob = folder_ / "blobs" / file.hash;
  const Descriptor held = lock(file.hash, name);
  if (!has_size(blob, file.size)) {
    const fs::path partial = blob.string() + ".incomplete";
    fs::create_directories(blob.parent_path());
    download(partial);
    fs::rename(partial, blob);
  }
  if (has_size(link, file.size)) return;
  fs::create_directories(link.parent_path());
  fs::remove(link);
  fs::create_symlink(blob.lexically_relative(link.parent_path()), link);
}

Descriptor Cache::lock(const std::string& hash, const std::string& name) const {
  constexpr std::chrono::milliseconds kPause(100);
  constexpr int kQuietAttempts = 10;
  const fs::path path = locks_ / (hash + ".lock");
  fs::create_directories(locks_);
  for (int64_t attempt = 0;; ++attempt) {
    Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666));
    const bool is_held = file && flock(file.get(), LOCK_EX | LOCK_NB) == 0;
    if (!is_held && errno != EWOULDBLOCK)
      throw fs::filesystem_error("lock", path, {errno, std::generic_category()});
    if (is_held && is_still_named(file)) return file;
    if (attempt == kQuietAttempts)
      print_warning("waiting for another program, which is downloading " + name);
    if (!sleep_unless_stopped(stop_, kPause)) throw Cancelled("the download was interrupted");
  }
}

}  // namespace troupe::core::hub
