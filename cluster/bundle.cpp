#include "cluster/bundle.hpp"

#include <algorithm>
#include <array>
#include <string>

namespace troupe::core {

bool Bundle::add(const EntryKey& key, size_t bytes) {
  constexpr size_t kMostBytes = 128 << 20;
  const size_t offset = this->bytes() + -this->bytes() % Buffer::kAlignment;
  if (bytes > kMostBytes || this->bytes() > kMostBytes - bytes) return false;
  parts_.push_back({key, bytes, offset});
  return true;
}

EntryKey Bundle::key() const {
  if (parts_.size() == 1) return parts_[0].key;
  std::string text;
  for (const Part& part : parts_) text += fmt::format("{} bytes of {};", part.bytes, part.key.hash);
  return {EntryKey::Kind::kBundle, ContentHash::of(std::as_bytes(std::span(text)))};
}

void Bundle::pad_up_to(const Part& part, EntryWriter& writer) const {
  constexpr std::array<std::byte, Buffer::kAlignment> kZeros{};
  writer.append(std::span(kZeros).first(part.offset - (bytes() - writer.missing_bytes())));
}

std::vector<std::shared_ptr<CacheEntry>> Bundle::split(const std::shared_ptr<CacheEntry>& whole,
                                                       const Fingerprinter& fingerprinter) const {
  if (parts_.size() == 1) return {whole};
  std::vector<std::shared_ptr<CacheEntry>> entries;
  entries.reserve(parts_.size());
  for (const Part& part : parts_) {
    const std::string place =
        fmt::format("{} bytes from {} of {}", part.bytes, part.offset, whole->fingerprint());
    entries.push_back(std::make_shared<CacheEntry>(
        part.key, whole->holder(), whole->bytes().subspan(part.offset, part.bytes),
        fingerprinter.of(std::as_bytes(std::span(place)))));
  }
  return entries;
}

std::vector<std::span<const Weight* const>> long_runs_in(std::span<const Weight* const> weights) {
  constexpr size_t kShortestRun = 32;
  std::vector<std::span<const Weight* const>> runs;
  while (!weights.empty()) {
    const Weight& first = *weights[0];
    const auto end = std::ranges::find_if_not(weights, [&](const Weight* weight) {
      return !weight->sources.empty() && weight->type == first.type && weight->shape == first.shape;
    });
    const size_t length = std::max<size_t>(end - weights.begin(), 1);
    if (length >= kShortestRun) runs.push_back(weights.first(length));
    weights = weights.subspan(length);
  }
  return runs;
}

}  // namespace troupe::core
