#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/fingerprint.hpp"
#include "base/mapped_file.hpp"
#include "graph/program.hpp"

// A model's large weights stay in its files, which their owner may write to at any time, even
// without changing a time stamp. So no request reads them. They are pinned, by their fingerprints,
// when a session starts, and whatever is made from them later is checked against those.
namespace troupe::core {

class FileWeight;

// A model's own file, or one of its external data.
class ModelFile final : public MappedFile, public std::enable_shared_from_this<ModelFile> {
 public:
  using MappedFile::MappedFile;

  // These three are for the loader's thread. The first gives a tensor that stays in the file.
  Tensor lend(ElementType type, const Shape& shape, std::span<const std::byte> bytes);
  // The outline is all that loading and analysis read: the graph, and the small weights.
  void add_to_outline(std::span<const std::byte> bytes);
  void add_rest_to_outline();

  void expect_same_outline() const;
  [[noreturn]] void refuse_change() const;

 private:
  using Range = std::pair<size_t, size_t>;  // start and end

  const Fingerprinter fingerprinter_{Fingerprinter::random_seed()};
  std::vector<std::pair<std::span<const std::byte>, Fingerprint>> outline_;
  std::map<Range, std::weak_ptr<FileWeight>> lent_;
};

// The bytes of one weight in a ModelFile. Thread-safe.
class FileWeight final : public Buffer {
 public:
  // Null unless the tensor's elements lie in a model's file.
  static const FileWeight* behind(const Tensor& tensor);

  FileWeight(std::shared_ptr<const ModelFile> file, std::span<const std::byte> bytes);

  const ModelFile& file() const { return *file_; }

  // Takes the fingerprints of the chunks as they were just read, and gives the weight's. Throws
  // unless those were the bytes that were loaded.
  Fingerprint pin(const Fingerprinter& fingerprinter, std::vector<Fingerprint> chunks) const;
  std::optional<Fingerprint> pinned_by(const Fingerprinter& fingerprinter) const;

  // For after a part was read. Its pages leave this process.
  void expect_unchanged(std::span<const std::byte> part) const;

 private:
  struct Pin {
    Fingerprinter fingerprinter;
    std::vector<Fingerprint> chunks;
  };

  const Pin* first_pin() const;

  std::shared_ptr<const ModelFile> file_;
  mutable std::mutex mutex_;
  mutable std::list<Pin> pins_;  // one for each cache that its sessions use
};

// These throw a ModelError that names the file, if what was read from it may not be the model's.
void expect_unchanged(const Tensor& tensor);
void expect_same_outlines(const Program& imported);

// Each once, the defaults of inputs included.
std::vector<const FileWeight*> file_weights_of(const Program& imported);

}  // namespace troupe::core
