#include "formats/onnx/external_data.hpp"

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/error.hpp"
#include "formats/onnx/stored_tensor.hpp"

namespace troupe::core::onnx {
namespace {

namespace fs = std::filesystem;

std::optional<uint64_t> external_number(const ExternalData::Entries& entries,
                                        const std::string& key) {
  const auto found = entries.find(key);
  if (found == entries.end()) return std::nullopt;
  const std::string& text = found->second;
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size())
    throw ModelError("the {} of its external data is \"{}\", not a number of bytes", key, text);
  return number;
}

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
fs::path place_of(const fs::path& location, const fs::path& source) {
  const fs::path folder = fs::canonical(fs::absolute(source).parent_path());
  fs::path file = fs::weakly_canonical(folder / location);
  if (lies_in(file, folder) || lies_in(file, fs::weakly_canonical(source).parent_path()) ||
      is_blob_of_snapshot(file, folder))
    return file;
  throw ModelError(
      "external data \"{}\" must lie in the model's folder, but a link leads to {}\n"
      "  hint: if that is the model's data, put a copy or a hard link in the link's place",
      location.string(), file.string());
}

}  // namespace

Tensor ExternalData::read(ElementType type, const Shape& shape, const Entries& entries) {
  const auto location = entries.find("location");
  if (location == entries.end() || location->second.empty())
    throw ModelError("its external data has no location");
  const uint64_t offset = external_number(entries, "offset").value_or(0);
  const uint64_t length = external_number(entries, "length").value_or(stored_size(type, shape));

  const std::shared_ptr<ModelFile>& file = open(location->second);
  const std::string_view bytes = file->text();
  if (offset > bytes.size() || length > bytes.size() - offset)
    throw ModelError("external data \"{}\" is truncated: it has {} bytes, not {} from offset {}",
                     location->second, bytes.size(), length, offset);
  return file->read_unchanged([&] {
    const std::string_view stored = bytes.substr(offset, length);
    Tensor tensor = tensor_from_stored(type, shape, stored, file);
    if (FileWeight::behind(tensor) == nullptr)
      file->add_to_outline(std::as_bytes(std::span(stored)));
    return tensor;
  });
}

std::vector<std::filesystem::path> ExternalData::files() const {
  std::vector<std::filesystem::path> paths;
  paths.reserve(files_.size());
  for (const auto& [path, file] : files_) paths.push_back(file->path());
  return paths;
}

const std::shared_ptr<ModelFile>& ExternalData::open(const std::string& location) {
  const std::filesystem::path relative = location;
  if (relative.is_absolute() || std::ranges::find(relative, "..") != relative.end() ||
      location.find('\0') != std::string::npos)
    throw ModelError(
        "external data \"{}\" must lie in the model's folder: its location may not be absolute or "
        "contain \"..\"",
        location);
  if (source_.empty())
    throw ModelError("external data \"{}\" can be found only for a model that is loaded by path",
                     location);

  std::shared_ptr<ModelFile>& file = files_[relative.lexically_normal()];
  if (file) return file;
  fs::path path;
  try {
    path = place_of(relative.lexically_normal(), source_);
  } catch (const fs::filesystem_error& error) {
    throw ModelError("external data \"{}\" is missing: {}", location, error.code().message());
  }
  try {
    file = std::make_shared<ModelFile>(path);
    refuse_lfs_pointer(file->text());
  } catch (const Error& error) {
    throw ModelError("external data \"{}\" is missing: {}", location, error.what());
  }
  return file;
}

void refuse_lfs_pointer(std::string_view bytes) {
  if (bytes.starts_with("version https://git-lfs"))
    throw ModelError(
        "it is a Git LFS pointer, not the file itself; fetch that with `git lfs pull`");
}

}  // namespace troupe::core::onnx
