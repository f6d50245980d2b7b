#include "graph/model_file.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "graph/derived_weights.hpp"

namespace troupe::core {
namespace {

constexpr size_t kChunkBytes = Fingerprinter::kChunkBytes;

// It folds small tensors, compares masks, and reads lists of sizes and of factors for channels.
bool may_be_read_by_analysis(const Tensor& tensor) {
  constexpr size_t kLargestFolded = 64 << 10;
  constexpr size_t kLargestMaskOrList = 4 << 20;
  const bool is_list = std::ranges::count(tensor.shape(), tensor.size()) > 0;
  return tensor.byte_size() <=
         (is_list || tensor.type() == kBool ? kLargestMaskOrList : kLargestFolded);
}

}  // namespace

Tensor ModelFile::lend(ElementType type, const Shape& shape, std::span<const std::byte> bytes) {
  const size_t start = bytes.data() - bytes_.data();
  std::weak_ptr<FileWeight>& lent = lent_[{start, start + bytes.size()}];
  std::shared_ptr<FileWeight> weight = lent.lock();
  if (!weight) lent = weight = std::make_shared<FileWeight>(shared_from_this(), bytes);
  Tensor tensor(type, shape, bytes.data(), std::move(weight));
  if (may_be_read_by_analysis(tensor)) add_to_outline(bytes);
  return tensor;
}

void ModelFile::add_to_outline(std::span<const std::byte> bytes) {
  outline_.emplace_back(bytes, fingerprinter_.of(bytes));
  drop_pages(bytes);
}

void ModelFile::add_rest_to_outline() {
  if (lent_.empty()) return;
  size_t next = 0;
  for (const auto& [range, weight] : lent_) {
    if (range.first > next) add_to_outline(bytes_.subspan(next, range.first - next));
    next = std::max(next, range.second);
  }
  add_to_outline(bytes_.subspan(next));
}

void ModelFile::expect_same_outline() const {
  for (const auto& [bytes, fingerprint] : outline_) {
    if (fingerprinter_.of(bytes) != fingerprint) refuse_change();
    drop_pages(bytes);
  }
}

void ModelFile::refuse_change() const {
  throw ModelError(
      "{} has changed since the model was loaded\n"
      "  hint: load the model again; to replace a file that is in use, rename a new one over it",
      path().string());
}

const FileWeight* FileWeight::behind(const Tensor& tensor) {
  return tensor ? dynamic_cast<const FileWeight*>(tensor.buffer().get()) : nullptr;
}

FileWeight::FileWeight(std::shared_ptr<const ModelFile> file, std::span<const std::byte> bytes)
    : Buffer(false), file_(std::move(file)) {
  bytes_ = {const_cast<std::byte*>(bytes.data()), bytes.size()};
}

Fingerprint FileWeight::pin(const Fingerprinter& fingerprinter,
                            std::vector<Fingerprint> chunks) const {
  expect_unchanged(bytes_);
  const std::scoped_lock lock(mutex_);
  return fingerprinter.join(pins_.emplace_back(Pin{fingerprinter, std::move(chunks)}).chunks);
}

std::optional<Fingerprint> FileWeight::pinned_by(const Fingerprinter& fingerprinter) const {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(pins_, fingerprinter, &Pin::fingerprinter);
  if (found == pins_.end()) return std::nullopt;
  return fingerprinter.join(found->chunks);
}

const FileWeight::Pin* FileWeight::first_pin() const {
  const std::scoped_lock lock(mutex_);
  return pins_.empty() ? nullptr : &pins_.front();
}

void FileWeight::expect_unchanged(std::span<const std::byte> part) const {
  const Pin* pin = first_pin();
  if (pin == nullptr) {
    if (file_->was_written()) file_->refuse_change();
    return;
  }
  const size_t start = part.data() - bytes_.data();
  for (size_t i = start / kChunkBytes; i * kChunkBytes < start + part.size(); ++i) {
    const std::span<const std::byte> rest = bytes_.subspan(i * kChunkBytes);
    const std::span<const std::byte> chunk = rest.first(std::min(rest.size(), kChunkBytes));
    if (pin->fingerprinter.of(chunk) != pin->chunks[i]) file_->refuse_change();
    file_->drop_pages(chunk);
  }
}

void expect_unchanged(const Tensor& tensor) {
  if (const FileWeight* weight = FileWeight::behind(tensor))
    weight->expect_unchanged(tensor.bytes());
}

void expect_same_outlines(const Program& imported) {
  std::set<const ModelFile*> files;
  for (const FileWeight* weight : file_weights_of(imported))
    if (files.insert(&weight->file()).second) weight->file().expect_same_outline();
}

std::vector<const FileWeight*> file_weights_of(const Program& imported) {
  std::set<const FileWeight*> weights;
  for (const Port& input : imported.inputs) weights.insert(FileWeight::behind(input.fallback));
  for (const Weight* weight : with_sources(constants_of(imported)))
    weights.insert(FileWeight::behind(weight->stored));
  weights.erase(nullptr);
  return {weights.begin(), weights.end()};
}

}  // namespace troupe::core
