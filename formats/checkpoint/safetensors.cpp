#include "formats/checkpoint/safetensors.hpp"

#include <algorithm>
#include <cstring>
#include <set>

#include <nlohmann/json.hpp>

#include "formats/companion_file.hpp"

namespace troupe::core {
namespace {

// Unlike Json, it finds a key among very many without reading them all.
using SortedJson = nlohmann::json;

constexpr const char* kWholeName = "model.safetensors";
constexpr const char* kIndexName = "model.safetensors.index.json";
constexpr size_t kLargestHeader = 32 << 20;

constexpr std::pair<std::string_view, ElementType> kSafetensorsTypes[] = {
    {"F32", kFloat32},          {"F16", kFloat16}, {"BF16", kBfloat16},
    {"F8_E4M3", kFloat8E4M3Fn}, {"U8", kUint8},    {"F8_E8M0", kFloat8E8M0}};

SortedJson parse_header(std::string_view text) {
  if (text.size() > kLargestHeader)
    throw LimitError("a header or an index may have at most {} bytes", kLargestHeader);
  SortedJson header = SortedJson::parse(text, nullptr, false);
  if (!header.is_object()) throw ModelError("its list of tensors is not a JSON object");
  return header;
}

std::vector<int64_t> sizes_named(const SortedJson& entry, const char* name) {
  const auto is_size = [](const SortedJson& size) {
    return size.is_number_unsigned() && size.get<uint64_t>() <= INT64_MAX;
  };
  const auto found = entry.find(name);
  if (found == entry.end() || !found->is_array() ||
      !std::all_of(found->begin(), found->end(), is_size))
    throw ModelError("its {} is not a list of sizes", name);
  return found->get<std::vector<int64_t>>();
}

ListedTensor listed_tensor(const SortedJson& entry, std::span<const std::byte> data) {
  const auto type_name = entry.find("dtype");
  if (type_name == entry.end() || !type_name->is_string()) throw ModelError("it has no dtype");
  ListedTensor tensor = {.type_name = type_name->get<std::string>(),
                         .shape = Shape(sizes_named(entry, "shape"))};
  const std::vector<int64_t> offsets = sizes_named(entry, "data_offsets");
  if (offsets.size() != 2 || offsets[0] > offsets[1])
    throw ModelError("its data_offsets are not a start and an end");
  tensor.bytes = bytes_within(data, offsets[0], offsets[1] - offsets[0]);

  const int64_t count = tensor.shape.element_count();
  for (const auto& [name, type] : kSafetensorsTypes)
    if (name == tensor.type_name) tensor.type = type;
  if (tensor.type != kUndefined && tensor.bytes.size() != count * size_of(tensor.type))
    throw ModelError("{}{} takes {} bytes, but it has {}", tensor.type_name, tensor.shape,
                     count * size_of(tensor.type), tensor.bytes.size());
  return tensor;
}

// A file is the length of its header, the header, and the weights.
std::vector<std::pair<std::string, ListedTensor>> tensors_in(
    const std::shared_ptr<ModelFile>& file) {
  const std::string_view text = file->text();
  refuse_lfs_pointer(text);
  uint64_t length = 0;
  if (text.size() <= sizeof length || text[sizeof length] != '{')
    throw ModelError("it is not a safetensors file");
  std::memcpy(&length, text.data(), sizeof length);
  if (length > text.size() - sizeof length)
    throw ModelError("the file is cut short within its header\n  hint: download or copy it again");
  const SortedJson header = parse_header(text.substr(sizeof length, length));
  file->add_to_outline(file->bytes().first(sizeof length + length));

  std::vector<std::pair<std::string, ListedTensor>> listed;
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") continue;
    try {
      listed.emplace_back(name,
                          listed_tensor(entry, file->bytes().subspan(sizeof length + length)));
    } catch (const Error& error) {
      throw error.within(fmt::format("tensor \"{}\"", name));
    }
    listed.back().second.file = file;
  }
  return listed;
}

void add_safetensors(const std::shared_ptr<ModelFile>& file, TensorList& list) {
  list.add(*file, file->read_unchanged([&] { return tensors_in(file); }));
}

void add_shards(const std::filesystem::path& index_path, TensorList& list) {
  const MappedFile file(index_path);
  refuse_lfs_pointer(file.text());
  const SortedJson index = file.read_unchanged([&] { return parse_header(file.text()); });
  const auto places = index.find("weight_map");
  if (places == index.end() || !places->is_object()) throw ModelError("it has no weight_map");

  std::set<std::string> opened;
  for (const auto& [name, place] : places->items()) {
    if (!place.is_string()) throw ModelError("it names no file for tensor \"{}\"", name);
    const auto& shard = place.get_ref<const std::string&>();
    if (opened.insert(shard).second) {
      const std::shared_ptr<ModelFile> shard_file = open_companion(index_path, shard, "shard");
      try {
        add_safetensors(shard_file, list);
      } catch (const Error& error) {
        throw error.within(fmt::format("shard \"{}\"", shard));
      }
    }
    if (!list.tensors.contains(name))
      throw ModelError("shard \"{}\" does not have tensor \"{}\"", shard, name);
  }
  list.files.push_back(index_path);
}

bool is_there(const std::filesystem::path& path) {
  std::error_code ignored;
  return exists(symlink_status(path, ignored));
}

}  // namespace

bool is_safetensors(const std::filesystem::path& path) {
  return path.extension() == ".safetensors" || path.string().ends_with(".safetensors.index.json");
}

bool has_safetensors(const std::filesystem::path& folder) {
  return is_there(folder / kWholeName) || is_there(folder / kIndexName);
}

TensorList read_safetensors(const std::filesystem::path& path) {
  std::error_code ignored;
  const std::filesystem::path whole = is_directory(path, ignored) ? path / kWholeName : path;
  const std::filesystem::path first =
      !is_there(whole) && is_there(path / kIndexName) ? path / kIndexName : whole;
  TensorList list;
  try {
    if (first.extension() == ".json")
      add_shards(first, list);
    else
      add_safetensors(std::make_shared<ModelFile>(first), list);
  } catch (const Error& error) {
    throw error.within("cannot load " + first.string());
  }
  return list;
}

}  // namespace troupe::core
