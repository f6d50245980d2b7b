#include "cluster/weight_fingerprints.hpp"

#include "cluster/cache_entry.hpp"
#include "cluster/weight_pages.hpp"

namespace troupe::core {
namespace {

class StandIn final : public Buffer {
 public:
  explicit StandIn(const ContentHash& hash) : Buffer(false), hash_(hash) {}

  const ContentHash& hash() const { return hash_; }

 private:
  ContentHash hash_;
};

// Null unless it is a whole weight that a launcher has named.
const ContentHash* offered_name_of(const Tensor& tensor) {
  if (const auto* offered = dynamic_cast<const StandIn*>(tensor.buffer().get()))
    return &offered->hash();
  const auto* entry = dynamic_cast<const CacheEntry*>(tensor.buffer().get());
  const bool was_sent = entry != nullptr && entry->key().kind == EntryKey::Kind::kContent &&
                        entry->bytes().size() == tensor.byte_size();
  return was_sent ? &entry->key().hash : nullptr;
}

}  // namespace

Fingerprint fingerprint_of(const Fingerprinter& fingerprinter, const FileWeight& weight) {
  if (const std::optional<Fingerprint> pinned = weight.pinned_by(fingerprinter)) return *pinned;
  return weight.pin(fingerprinter,
                    fingerprint_chunks(fingerprinter, weight.bytes(), &weight.file()));
}

// For a view of a file's weight, it follows from the whole's.
Fingerprint fingerprint_of(const Fingerprinter& fingerprinter, const Tensor& tensor) {
  if (const ContentHash* hash = offered_name_of(tensor)) {
    const std::string name = fmt::format("offered as {}", *hash);
    return fingerprinter.of(std::as_bytes(std::span(name)));
  }
  const auto* entry = dynamic_cast<const CacheEntry*>(tensor.buffer().get());
  if (entry != nullptr && entry->bytes().size() == tensor.byte_size()) return entry->fingerprint();
  const FileWeight* weight = FileWeight::behind(tensor);
  if (weight == nullptr)
    return fingerprinter.join(
        fingerprint_chunks(fingerprinter, tensor.bytes(), file_behind(tensor)));
  const Fingerprint whole = fingerprint_of(fingerprinter, *weight);
  if (weight->bytes().size() == tensor.byte_size()) return whole;
  const std::string view = fmt::format("{} bytes from {} of {}", tensor.byte_size(),
                                       tensor.data() - weight->bytes().data(), whole);
  return fingerprinter.of(std::as_bytes(std::span(view)));
}

Tensor stand_in(const ContentHash& hash, ElementType type, const Shape& shape) {
  return {type, shape, nullptr, std::make_shared<StandIn>(hash)};
}

}  // namespace troupe::core
