#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/function_ref.hpp"
#include "compute/kernel.hpp"

namespace troupe::core {

// A kernel with the bytes that identify its operation.
struct KeyedKernel {
  explicit KeyedKernel(const Operation& operation) : kernel(operation) {
    append_key(key, operation);
  }

  Kernel kernel;
  std::string key;
};

// What shape rules gave for single operators, by operation, input types and shapes, and the input
// values that shapes depend on. The least recently used go first. Safe from many threads.
class InferenceCache {
 public:
  struct Counts {
    int64_t hits = 0;
    int64_t misses = 0;
    int64_t entries = 0;
  };

  explicit InferenceCache(size_t capacity) : capacity_(capacity) {}

  std::shared_ptr<const Facts> infer(const KeyedKernel& keyed, std::span<const Value> inputs);
  std::shared_ptr<const Facts> infer(const KeyedKernel& keyed, const Facts& inputs);

  Counts counts() const;
  void clear();

 private:
  using Entry = std::pair<std::string, std::shared_ptr<const Facts>>;

  std::shared_ptr<const Facts> find_or_infer(std::string_view key, FunctionRef<Facts()> infer);

  const size_t capacity_;
  mutable std::mutex mutex_;
  std::list<Entry> entries_;  // the latest used first
  std::unordered_map<std::string_view, std::list<Entry>::iterator> index_;
  Counts counts_;
};

}  // namespace troupe::core
