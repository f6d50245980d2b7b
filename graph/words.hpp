#pragma once

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>
#include <vector>

#include "base/error.hpp"
#include "base/tensor.hpp"

// Records of varying length as one int32 tensor. Its size is a power of two, since each new shape
// of an input has the kernels that follow planned anew.
namespace troupe::core {

inline constexpr size_t kWordBytes = 4;

class WordWriter {
 public:
  template <class T>
  void write(T value) {
    static_assert(sizeof(T) % kWordBytes == 0);
    const size_t end = words_.size();
    words_.resize(end + sizeof(T) / kWordBytes);
    std::memcpy(&words_[end], &value, sizeof value);
  }
  void write_list(std::span<const int32_t> words) {
    write(static_cast<int32_t>(words.size()));
    words_.insert(words_.end(), words.begin(), words.end());
  }

  Tensor finish() && {
    constexpr size_t kFewestWords = 64;
    words_.resize(std::bit_ceil(std::max(words_.size(), kFewestWords)));
    return Tensor::list(words_);
  }

 private:
  std::vector<int32_t> words_;
};

// Throws at the tensor's end.
class WordReader {
 public:
  explicit WordReader(const Tensor& tensor) : rest_(tensor.elements<int32_t>()) {}

  template <class T>
  T read() {
    T value;
    std::memcpy(static_cast<void*>(&value), take(sizeof(T) / kWordBytes).data(), sizeof value);
    return value;
  }
  std::span<const int32_t> read_list() { return take(read<uint32_t>()); }

 private:
  std::span<const int32_t> take(size_t count) {
    if (count > rest_.size()) throw InputError("a step's table is cut short");
    const std::span<const int32_t> taken = rest_.first(count);
    rest_ = rest_.subspan(count);
    return taken;
  }

  std::span<const int32_t> rest_;
};

}  // namespace troupe::core
