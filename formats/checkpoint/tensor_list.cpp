#include "formats/checkpoint/tensor_list.hpp"

#include <algorithm>

namespace troupe::core {

void TensorList::add(const ModelFile& file,
                     std::vector<std::pair<std::string, ListedTensor>> listed) {
  std::ranges::sort(listed, {}, [](const auto& entry) { return entry.second.bytes.data(); });
  const std::pair<std::string, ListedTensor>* before = nullptr;
  for (const auto& entry : listed) {
    const auto& [name, tensor] = entry;
    if (!tensors.insert(entry).second) throw ModelError("tensor \"{}\" is listed twice", name);
    if (tensor.bytes.empty()) continue;
    if (before != nullptr && tensor.bytes.data() < std::to_address(before->second.bytes.end()))
      throw ModelError("tensors \"{}\" and \"{}\" overlap", before->first, name);
    before = &entry;
  }
  files.push_back(file.path());
}

std::span<const std::byte> bytes_within(std::span<const std::byte> data, uint64_t offset,
                                        uint64_t size) {
  if (offset > data.size() || size > data.size() - offset)
    throw ModelError(
        "the file is cut short: it has {} bytes of weights, not {} from offset {}\n"
        "  hint: download or copy it again",
        data.size(), size, offset);
  return data.subspan(offset, size);
}

}  // namespace troupe::core
