#include "formats/companion_file.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace troupe::core {
namespace {

namespace fs = std::filesystem;

// A Hugging Face cache links REPOSITORY/snapshots/REVISION/... to REPOSITORY/blobs/HASH. That may
// in turn link into a store that the repositories share, blobs/HA/HASH beside them, which has a
// marker.
bool is_blob_of_snapshot(const fs::path& file, const fs::path& folder) {
  for (fs::path revision = folder; revision.has_relative_path();
       revision = revision.parent_path()) {
    if (revision.parent_path().filename() != "snapshots") continue;
    const fs::path repository = revision.parent_path().parent_path();
    const fs::path store = repository.parent_path() / "blobs";
    if (file.parent_path() == repository / "blobs" ||
        (file.parent_path().parent_path() == store &&
         fs::exists(store / ".huggingface-shared-blobs")))
      return true;
  }
  return false;
}

bool lies_in(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

// A downloaded folder may hold links to any file of the user's, whose bytes would come out as a
// result. A source that is itself a link may read what it could if it were loaded by its real path.
fs::path place_of(const fs::path& location, const fs::path& source, std::string_view kind) {
  const fs::path folder = fs::canonical(fs::absolute(source).parent_path());
  fs::path file = fs::weakly_canonical(folder / location);
  if (lies_in(file, folder) || lies_in(file, fs::weakly_canonical(source).parent_path()) ||
      is_blob_of_snapshot(file, folder))
    return file;
  throw ModelError(
      "{} \"{}\" must lie in the model's folder, but a link leads to {}\n"
      "  hint: if that is the model's data, put a copy or a hard link in the link's place",
      kind, location.string(), file.string());
}

}  // namespace

std::shared_ptr<ModelFile> open_companion(const fs::path& source, const std::string& location,
                                          std::string_view kind) {
  const fs::path relative = location;
  if (relative.is_absolute() || std::ranges::find(relative, "..") != relative.end() ||
      location.find('\0') != std::string::npos)
    throw ModelError(
        "{} \"{}\" must lie in the model's folder: its location may not be absolute or contain "
        "\"..\"",
        kind, location);
  if (source.empty())
    throw ModelError("{} \"{}\" can be found only for a model that is loaded by path", kind,
                     location);

  fs::path path;
  try {
    path = place_of(relative.lexically_normal(), source, kind);
  } catch (const fs::filesystem_error& error) {
    throw ModelError("{} \"{}\" is missing: {}", kind, location, error.code().message());
  }
  try {
    auto file = std::make_shared<ModelFile>(path);
    refuse_lfs_pointer(file->text());
    return file;
  } catch (const Error& error) {
    throw ModelError("{} \"{}\" is missing: {}", kind, location, error.what());
  }
}

void refuse_lfs_pointer(std::string_view bytes) {
  if (bytes.starts_with("version https://git-lfs"))
    throw ModelError(
        "it is a Git LFS pointer, not the file itself; fetch that with `git lfs pull`");
}

}  // namespace troupe::core
