#include "formats/onnx/external_data.hpp"

#include <optional>

#include "base/error.hpp"
#include "base/parse_number.hpp"
#include "formats/companion_file.hpp"
#include "formats/onnx/stored_tensor.hpp"

namespace troupe::core::onnx {
namespace {

std::optional<uint64_t> external_number(const ExternalData::Entries& entries,
                                        const std::string& key) {
  const auto found = entries.find(key);
  if (found == entries.end()) return std::nullopt;
  const std::string& text = found->second;
  const std::optional<uint64_t> number = parse_number<uint64_t>(text);
  if (!number)
    throw ModelError("the {} of its external data is \"{}\", not a number of bytes", key, text);
  return number;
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
  const std::filesystem::path relative = std::filesystem::path(location).lexically_normal();
  std::shared_ptr<ModelFile>& file = files_[relative];
  if (!file && fetch_) fetch_(relative);
  if (!file) file = open_companion(source_, location, "external data");
  return file;
}

}  // namespace troupe::core::onnx
