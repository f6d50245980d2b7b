#include "graph/onnx/external_data.hpp"

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/error.hpp"
#include "graph/onnx/stored_tensor.hpp"

namespace troupe::core::onnx {
namespace {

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

}  // namespace

std::filesystem::path ExternalData::folder_of(const std::filesystem::path& file) {
  return file.has_parent_path() ? file.parent_path() : ".";
}

Tensor ExternalData::read(ElementType type, const Shape& shape, const Entries& entries) {
  const auto location = entries.find("location");
  if (location == entries.end() || location->second.empty())
    throw ModelError("its external data has no location");
  const uint64_t offset = external_number(entries, "offset").value_or(0);
  const uint64_t length = external_number(entries, "length").value_or(stored_size(type, shape));

  const std::shared_ptr<MappedFile>& file = open(location->second);
  const std::string_view bytes = file->text();
  if (offset > bytes.size() || length > bytes.size() - offset)
    throw ModelError("external data \"{}\" is truncated: it has {} bytes, not {} from offset {}",
                     location->second, bytes.size(), length, offset);
  return tensor_from_stored(type, shape, bytes.substr(offset, length), file);
}

// The location is judged as written. Where it leads through symbolic links is up to whoever made
// the folder: a Hugging Face cache links every file to somewhere outside it.
const std::shared_ptr<MappedFile>& ExternalData::open(const std::string& location) {
  const std::filesystem::path relative = location;
  if (relative.is_absolute() || std::ranges::find(relative, "..") != relative.end() ||
      location.find('\0') != std::string::npos)
    throw ModelError(
        "external data \"{}\" must lie in the model's folder: its location may not be absolute or "
        "contain \"..\"",
        location);
  if (folder_.empty())
    throw ModelError("external data \"{}\" can be found only for a model that is loaded by path",
                     location);

  const std::filesystem::path path = folder_ / relative.lexically_normal();
  std::shared_ptr<MappedFile>& file = files_[path];
  if (file) return file;
  try {
    file = MappedFile::open(path);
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
