#pragma once

#include <cstddef>
#include <map>

namespace troupe::core {

// Hands out offsets in one block of memory, reusing the gaps that are given back.
class ArenaPlanner {
 public:
  size_t take(size_t bytes);
  void give_back(size_t offset, size_t bytes);
  size_t size() const { return size_; }

 private:
  std::map<size_t, size_t> gaps_;  // from offset to size
  size_t size_ = 0;
};

}  // namespace troupe::core
