#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <variant>
#include <vector>

#include "troupe/operator.hpp"

namespace troupe {
namespace core {
struct EagerState;
}

// A value, or only its type.
using Operand = std::variant<None, Tensor, Sequence, ValueType>;

// Runs single operators at once, with no graph. It remembers the output shapes that it has worked
// out. Many threads may use one at once; copies share the cache.
class Eager {
 public:
  struct Counts {
    int64_t hits;
    int64_t misses;
    int64_t entries;
    int64_t kernels_run;
  };

  // The cache holds this many results, and with 0 none.
  explicit Eager(size_t cache_capacity = 4096);

  std::vector<Value> run(const Operator& op, const std::vector<Value>& inputs) const;
  // Runs nothing. Sizes may be symbols.
  std::vector<ValueType> infer(const Operator& op, const std::vector<Operand>& inputs) const;
  // The outputs, if what is known decides them: Shape needs only a type. Throws otherwise.
  std::vector<Value> fold(const Operator& op, const std::vector<Operand>& inputs) const;

  Counts counts() const;
  void clear_cache() const;

 private:
  std::shared_ptr<core::EagerState> state_;
};

}  // namespace troupe
