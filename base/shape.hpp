#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

namespace troupe::core {

// The sizes of a tensor. It is held inline, so making a tensor allocates once.
class Shape {
 public:
  static constexpr int64_t kMaxRank = 12;
  // Of the sizes other than 0. It leaves room to multiply by the size of any element.
  static constexpr int64_t kMaxElements = int64_t{1} << 56;

  Shape() = default;
  Shape(std::initializer_list<int64_t> dims) : Shape(std::span(dims.begin(), dims.size())) {}
  explicit Shape(std::span<const int64_t> dims);

  int64_t rank() const { return rank_; }
  int64_t operator[](int64_t axis) const { return dims_[axis]; }
  int64_t& operator[](int64_t axis) { return dims_[axis]; }
  int64_t back() const { return dims_[rank_ - 1]; }
  const int64_t* begin() const { return dims_.data(); }
  const int64_t* end() const { return dims_.data() + rank_; }
  void push_back(int64_t dim);

  // The product of the axes in [first, last).
  int64_t product(int64_t first, int64_t last) const {
    int64_t result = 1;
    for (int64_t axis = first; axis < last; ++axis) result *= dims_[axis];
    return result;
  }

  // Throws for a negative size, and where the product of any of the axes would overflow.
  int64_t element_count() const;

  // Row-major, in elements.
  Shape strides() const;

  friend bool operator==(const Shape& a, const Shape& b) {
    if (a.rank_ != b.rank_) return false;
    for (int64_t axis = 0; axis < a.rank_; ++axis)
      if (a[axis] != b[axis]) return false;
    return true;
  }

 private:
  int64_t rank_ = 0;
  std::array<int64_t, kMaxRank> dims_;
};

std::string to_string(const Shape& shape);

// Counts a negative axis from the end; throws when it is out of range.
int64_t normalize_axis(int64_t axis, int64_t rank);

}  // namespace troupe::core
