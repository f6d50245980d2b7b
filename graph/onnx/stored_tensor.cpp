#include "graph/onnx/stored_tensor.hpp"

#include <bit>
#include <charconv>
#include <optional>

#include "base/error.hpp"

namespace troupe::core::onnx {
namespace {

static_assert(std::endian::native == std::endian::little, "weights are used as files store them");

constexpr int kByteBits = 8;

Tensor unpacked(ElementType type, const Shape& shape, std::string_view bytes) {
  Tensor tensor(type, shape);
  const int bits = bits_of(type);
  const int mask = (1 << bits) - 1;
  const int sign = is_signed_integer(type) ? 1 << (bits - 1) : 0;
  int64_t bit = 0;
  for (uint8_t& element : tensor.mutable_elements<uint8_t>()) {
    const int field = static_cast<uint8_t>(bytes[bit / kByteBits]) >> bit % kByteBits & mask;
    element = (field ^ sign) - sign;
    bit += bits;
  }
  return tensor;
}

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

size_t stored_size(ElementType type, const Shape& shape) {
  return (static_cast<size_t>(shape.element_count()) * bits_of(type) + kByteBits - 1) / kByteBits;
}

Tensor tensor_from_stored(ElementType type, const Shape& shape, std::string_view bytes,
                          std::shared_ptr<Buffer> owner) {
  if (type == kString) throw ModelError("strings cannot be stored as raw bytes");
  if (bytes.size() != stored_size(type, shape))
    throw ModelError("{}{} takes {} bytes, but there are {}", type, shape, stored_size(type, shape),
                     bytes.size());
  if (bits_of(type) < kByteBits) return unpacked(type, shape, bytes);

  const bool odd_bools =
      type == kBool && std::ranges::any_of(bytes, [](uint8_t byte) { return byte > 1; });
  const bool shared = owner && bytes.size() > kLargestCopiedTensor && !odd_bools;
  Tensor stored(type, shape, reinterpret_cast<const std::byte*>(bytes.data()), std::move(owner));
  if (shared) return stored;
  Tensor copy = stored.clone();
  if (odd_bools)
    for (uint8_t& element : copy.mutable_elements<uint8_t>()) element = element != 0 ? 1 : 0;
  return copy;
}

std::string stored_bytes(const Tensor& tensor) {
  const int bits = bits_of(tensor.type());
  if (bits >= kByteBits) return {tensor.data<char>(), tensor.byte_size()};
  std::string bytes(stored_size(tensor.type(), tensor.shape()), '\0');
  int64_t bit = 0;
  for (uint8_t element : tensor.elements<uint8_t>()) {
    bytes[bit / kByteBits] |= (element & ((1 << bits) - 1)) << bit % kByteBits;
    bit += bits;
  }
  return bytes;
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
