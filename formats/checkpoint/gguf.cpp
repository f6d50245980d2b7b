#include "formats/checkpoint/gguf.hpp"

#include <algorithm>
#include <bit>
#include <fstream>

#include "base/rounding.hpp"
#include "formats/checkpoint/gguf_cursor.hpp"
#include "formats/companion_file.hpp"

namespace troupe::core {
namespace {

constexpr std::string_view kGgufMagic = "GGUF";
constexpr uint64_t kMostGgufEntries = 1 << 20;
constexpr uint32_t kMostGgufAxes = 4;
constexpr int64_t kUsualGgufAlignment = 32;

struct GgufType {
  uint32_t number;
  std::string_view name;
  ElementType type = kUndefined;
};

// With those that Troupe does not read, so that it can refuse them by name.
constexpr GgufType kGgufTypes[] = {{0, "F32", kFloat32},
                                   {1, "F16", kFloat16},
                                   {2, "Q4_0"},
                                   {3, "Q4_1"},
                                   {6, "Q5_0"},
                                   {7, "Q5_1"},
                                   {8, "Q8_0"},
                                   {9, "Q8_1"},
                                   {10, "Q2_K"},
                                   {11, "Q3_K"},
                                   {12, "Q4_K"},
                                   {13, "Q5_K"},
                                   {14, "Q6_K"},
                                   {15, "Q8_K"},
                                   {16, "IQ2_XXS"},
                                   {17, "IQ2_XS"},
                                   {18, "IQ3_XXS"},
                                   {19, "IQ1_S"},
                                   {20, "IQ4_NL"},
                                   {21, "IQ3_S"},
                                   {22, "IQ2_S"},
                                   {23, "IQ4_XS"},
                                   {24, "I8"},
                                   {25, "I16"},
                                   {26, "I32"},
                                   {27, "I64"},
                                   {28, "F64"},
                                   {29, "IQ1_M"},
                                   {30, "BF16", kBfloat16},
                                   {34, "TQ1_0"},
                                   {35, "TQ2_0"},
                                   {39, "MXFP4"},
                                   {40, "NVFP4"},
                                   {41, "Q1_0"},
                                   {42, "Q2_0"},
                                   {43, "F8_E4M3"}};

// The file lists the innermost axis first.
Shape read_gguf_shape(GgufCursor& cursor) {
  const auto rank = cursor.number<uint32_t>();
  if (rank > kMostGgufAxes) throw ModelError("it has {} axes, not at most {}", rank, kMostGgufAxes);
  std::vector<int64_t> sizes(rank);
  for (uint32_t axis = rank; axis-- > 0;) sizes[axis] = cursor.number<int64_t>();
  return Shape(sizes);
}

ListedTensor read_shape_and_type(GgufCursor& cursor) {
  const Shape shape = read_gguf_shape(cursor);
  const auto number = cursor.number<uint32_t>();
  const auto* known = std::ranges::find(kGgufTypes, number, &GgufType::number);
  if (known == std::end(kGgufTypes))
    return {.type_name = fmt::format("number {}", number), .shape = shape};
  return {std::string(known->name), known->type, BlockFormat::named(known->name), shape};
}

uint64_t gguf_byte_size(const ListedTensor& tensor) {
  const int64_t count = tensor.shape.element_count();
  if (tensor.format == nullptr) return tensor.type == kUndefined ? 0 : count * size_of(tensor.type);
  if (tensor.shape.rank() == 0 || tensor.shape.back() % tensor.format->weights != 0)
    throw ModelError("the rows of {} are not whole {} blocks of {}", tensor.shape, tensor.type_name,
                     tensor.format->weights);
  return count / tensor.format->weights * tensor.format->file_bytes;
}

std::string split_suffix(int64_t index, int64_t count) {
  return fmt::format("-{:05}-of-{:05}.gguf", index + 1, count);
}

}  // namespace

bool Gguf::is_one(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  std::string start(kGgufMagic.size(), '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start == kGgufMagic || path.extension() == ".gguf";
}

Gguf::Gguf(const std::filesystem::path& path) : file_(std::make_shared<ModelFile>(path)) {
  try {
    file_->read_unchanged([&] {
      read_header();
      return true;
    });
  } catch (const Error& error) {
    throw error.within("cannot load " + path.string());
  }
}

void Gguf::read_header() {
  refuse_lfs_pointer(file_->text());
  if (!file_->text().starts_with(kGgufMagic)) throw ModelError("it is not a GGUF file");
  GgufCursor cursor(file_->bytes().subspan(kGgufMagic.size()));
  const auto version = cursor.number<uint32_t>();
  if (version > UINT16_MAX) throw ModelError("it is a big-endian GGUF, which is not supported");
  if (version != 2 && version != 3) throw ModelError("its GGUF version is {}, not 2 or 3", version);

  tensor_count_ = cursor.number<uint64_t>();
  const auto value_count = cursor.number<uint64_t>();
  if (std::max(tensor_count_, value_count) > kMostGgufEntries)
    throw LimitError("a GGUF may have at most {} tensors, and as many keys", kMostGgufEntries);
  for (uint64_t i = 0; i < value_count; ++i) {
    const std::string key(cursor.text());
    if (!values_.emplace(key, cursor.rest()).second)
      throw ModelError("key \"{}\" is listed twice", key);
    cursor.skip_value();
  }
  after_values_ = cursor.rest();
}

std::vector<std::string> Gguf::keys() const {
  std::vector<std::string> keys;
  keys.reserve(values_.size());
  for (const auto& [key, bytes] : values_) keys.push_back(key);
  return keys;
}

Json Gguf::value(std::string_view key) const {
  const auto found = values_.find(key);
  if (found == values_.end()) return nullptr;
  return file_->read_unchanged([&] { return GgufCursor(found->second).value(); });
}

int64_t Gguf::count_named(std::string_view key, int64_t fallback) const {
  const Json count = value(key);
  if (count.is_null()) return fallback;
  if (!count.is_number_integer() || count.get<uint64_t>() > INT32_MAX)
    throw ModelError("{}: its {} is not a count", path().string(), key);
  return count.get<int64_t>();
}

void Gguf::add_own_tensors(TensorList& list) const {
  std::vector<std::pair<std::string, ListedTensor>> listed;
  std::vector<uint64_t> offsets;
  const auto about = [](const std::string& name) { return fmt::format("tensor \"{}\"", name); };
  GgufCursor cursor(after_values_);
  for (uint64_t i = 0; i < tensor_count_; ++i) {
    const std::string name(cursor.text());
    try {
      listed.emplace_back(name, read_shape_and_type(cursor));
      offsets.push_back(cursor.number<uint64_t>());
    } catch (const Error& error) {
      throw error.within(about(name));
    }
  }

  const uint64_t alignment = count_named("general.alignment", kUsualGgufAlignment);
  if (!std::has_single_bit(alignment))
    throw ModelError("its general.alignment is {}, not a power of two", alignment);
  const std::span<const std::byte> all = file_->bytes();
  const size_t header = all.size() - cursor.rest().size();
  const size_t start = std::min(round_up(header, alignment), all.size());
  for (size_t i = 0; i < listed.size(); ++i) {
    auto& [name, tensor] = listed[i];
    try {
      tensor.file = file_;
      tensor.bytes = bytes_within(all.subspan(start), offsets[i], gguf_byte_size(tensor));
    } catch (const Error& error) {
      throw error.within(about(name));
    }
  }
  file_->add_to_outline(all.first(header));
  list.add(*file_, std::move(listed));
}

TensorList Gguf::tensors() const {
  TensorList list;
  const auto add = [&](const Gguf& part) {
    try {
      part.file_->read_unchanged([&] {
        part.add_own_tensors(list);
        return true;
      });
    } catch (const Error& error) {
      throw error.within("cannot load " + part.path().string());
    }
  };
  add(*this);
  const int64_t count = count_named("split.count", 1);
  if (count <= 1) return list;

  std::string stem = path().string();
  const std::string first_suffix = split_suffix(0, count);
  if (count_named("split.no", 0) != 0 || !stem.ends_with(first_suffix))
    throw ModelError("{} is one of {} files; give the first, whose name must end in {}", stem,
                     count, first_suffix);
  stem.resize(stem.size() - first_suffix.size());
  for (int64_t index = 1; index < count; ++index) {
    const std::string name = stem + split_suffix(index, count);
    if (!is_one(name)) throw ModelError("{}, part {} of {}, is missing", name, index + 1, count);
    const Gguf part(name);
    if (part.count_named("split.no", -1) != index || part.count_named("split.count", 1) != count)
      throw ModelError("{} is not part {} of {}", name, index + 1, count);
    add(part);
  }
  const int64_t found = std::ssize(list.tensors);
  if (const int64_t expected = count_named("split.tensors.count", found); found != expected)
    throw ModelError("the parts of {} have {} tensors, not {}", path().string(), found, expected);
  return list;
}

}  // namespace troupe::core
