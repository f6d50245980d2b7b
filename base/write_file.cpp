#include "base/write_file.hpp"

#include <cerrno>
#include <ostream>
#include <system_error>

#include <ext/stdio_filebuf.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/parse_number.hpp"
#include "base/random_id.hpp"

namespace troupe::core {
namespace {

namespace fs = std::filesystem;

// The number in /proc/self/fd/N or /dev/fd/N, or else -1.
int descriptor_named(const fs::path& path) {
  std::error_code ignored;
  if (!fs::equivalent(path.parent_path(), "/proc/self/fd", ignored)) return -1;
  return parse_number<int>(path.filename().native()).value_or(-1);
}

// The last file need not exist. A descriptor's link is not followed: its holder keeps the old file.
fs::path end_of_links(fs::path path) {
  constexpr int kMostLinks = 40;
  for (int count = 0; count < kMostLinks && descriptor_named(path) < 0; ++count) {
    std::error_code is_no_link;
    const fs::path next = fs::read_symlink(path, is_no_link);
    if (is_no_link) break;
    path = path.parent_path() / next;
  }
  return path;
}

}  // namespace

// It delegates so that the destructor runs if this throws.
PendingFile::PendingFile(fs::path path, FunctionRef<void(std::ostream&)> write)
    : PendingFile(std::move(path)) {
  target_ = end_of_links(path_);
  const int descriptor = open_draft();
  if (descriptor < 0) fail();
  __gnu_cxx::stdio_filebuf<char> file(descriptor, std::ios::out | std::ios::binary);
  std::ostream out(&file);
  write(out);
  if (!out.flush() || file.close() == nullptr) fail();
}

PendingFile::PendingFile(PendingFile&& other) noexcept
    : path_(std::move(other.path_)),
      target_(std::move(other.target_)),
      draft_(std::exchange(other.draft_, {})) {}

PendingFile::~PendingFile() {
  if (!draft_.empty()) unlink(draft_.c_str());
}

int PendingFile::open_draft() {
  if (const int own = descriptor_named(target_); own >= 0) return fcntl(own, F_DUPFD_CLOEXEC, 0);
  struct stat old{};
  const bool exists = stat(path_.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) return -1;
  if (exists && !S_ISREG(old.st_mode)) return open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  if (exists && faccessat(AT_FDCWD, path_.c_str(), W_OK, AT_EACCESS) != 0) return -1;

  const auto create_in = [&](const fs::path& folder) {
    const fs::path draft = folder / fmt::format(".troupe-{:016x}", random_id());
    const int descriptor = open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                                exists ? S_IRUSR | S_IWUSR : DEFFILEMODE);
    if (descriptor >= 0) draft_ = draft;
    return descriptor;
  };
  const int descriptor = create_in(target_.parent_path());
  if (!exists) return descriptor;
  if (descriptor < 0)
    return errno == EACCES || errno == EROFS ? create_in(fs::temp_directory_path()) : -1;
  // Only root may give a file away. If not even the group can be kept, the new one gets no rights.
  const bool keeps_group =
      fchown(descriptor, old.st_uid, old.st_gid) == 0 || fchown(descriptor, -1, old.st_gid) == 0;
  fchmod(descriptor, old.st_mode & (keeps_group ? ACCESSPERMS : S_IRWXU | S_IRWXO));
  return descriptor;
}

void PendingFile::commit() {
  if (draft_.empty()) return;
  if (rename(draft_.c_str(), target_.c_str()) == 0) return draft_.clear();
  if (access(target_.c_str(), F_OK) != 0) fail();
  overwrite_in_place();
}

// For a file that is mounted into a container, or whose folder is not ours to change. The room is
// claimed first, so that a full disk leaves it as it was.
void PendingFile::overwrite_in_place() const {
  const Descriptor from(open(draft_.c_str(), O_RDONLY | O_CLOEXEC));
  const Descriptor to(open(target_.c_str(), O_WRONLY | O_CLOEXEC));
  if (!from || !to) fail();
  const off_t size = lseek(from.get(), 0, SEEK_END);
  if (size > 0 && fallocate(to.get(), FALLOC_FL_KEEP_SIZE, 0, size) != 0 && errno != EOPNOTSUPP)
    fail();
  for (off_t done = 0; done < size;)
    if (sendfile(to.get(), from.get(), &done, size - done) <= 0) fail();
  if (ftruncate(to.get(), size) != 0) fail();
}

void PendingFile::fail() const {
  throw InputError("cannot write {}: {}", path_.string(), std::generic_category().message(errno));
}

void write_file(const fs::path& path, FunctionRef<void(std::ostream&)> write) {
  PendingFile(path, write).commit();
}

void write_file(const fs::path& path, std::string_view content) {
  write_file(path, [&](std::ostream& out) { out << content; });
}

bool would_overwrite(const fs::path& written, const fs::path& other) {
  std::error_code error;
  if (fs::exists(written, error))
    return fs::is_regular_file(written, error) && fs::equivalent(written, other, error);
  const auto place_of = [&](const fs::path& path) {
    return fs::weakly_canonical(fs::absolute(end_of_links(path), error), error);
  };
  const fs::path place = place_of(written);
  return !place.empty() && place == place_of(other);
}

}  // namespace troupe::core
