#include "graph/weight_part.hpp"

#include <algorithm>

#include "base/numbers.hpp"
#include "graph/model_file.hpp"

namespace troupe::core {
namespace {

// A part is runs of bytes, evenly spaced.
struct ByteRuns {
  explicit ByteRuns(const WeightPart& part) {
    const Tensor& whole = part.whole;
    length = stride = whole.byte_size();
    if (part.axis < 0) return;
    const size_t entry = whole.shape().product(part.axis + 1, whole.rank()) * size_of(whole.type());
    first = part.first * entry;
    length = part.count * entry;
    stride = whole.dim(part.axis) * entry;
  }

  size_t place_of(size_t byte) const { return first + byte / length * stride + byte % length; }

  size_t first = 0;
  size_t length;
  size_t stride;
};

}  // namespace

std::optional<WeightPart> WeightPart::of(const Weight& weight) {
  if (weight.stored) return WeightPart{weight.stored};
  const auto is_stored = [](const auto& source) { return source && source->stored; };
  if (!weight.recipe.is("Slice") || weight.type == kString || weight.sources.size() != 4 ||
      !std::ranges::all_of(weight.sources, is_stored) || weight.sources[3]->stored.size() != 1)
    return std::nullopt;
  const Tensor& whole = weight.sources[0]->stored;
  const int64_t axis =
      normalize_axis(to_integer(weight.sources[3]->stored.aligned()), whole.rank());
  const int64_t first = to_integer(weight.sources[1]->stored.aligned());
  if (first < 0 || first >= whole.dim(axis)) return std::nullopt;
  return WeightPart{whole, axis, first, weight.shape[axis]};
}

Shape WeightPart::shape() const {
  Shape result = whole.shape();
  if (axis >= 0) result[axis] = count;
  return result;
}

std::span<const std::byte> WeightPart::span_of(size_t start, size_t end) const {
  if (start == end) return {};
  const ByteRuns runs(*this);
  return whole.bytes().first(runs.place_of(end - 1) + 1).subspan(runs.place_of(start));
}

void WeightPart::read(size_t start, std::span<std::byte> into) const {
  const std::span<const std::byte> touched = span_of(start, start + into.size());
  const ByteRuns runs(*this);
  while (!into.empty()) {
    const size_t length = std::min(into.size(), runs.length - start % runs.length);
    std::copy_n(whole.data() + runs.place_of(start), length, into.data());
    start += length;
    into = into.subspan(length);
  }
  const FileWeight* in_file = FileWeight::behind(whole);
  if (in_file != nullptr && !touched.empty()) in_file->expect_unchanged(touched);
}

Tensor WeightPart::tensor() const {
  if (axis < 0 && FileWeight::behind(whole) == nullptr) return whole;
  Tensor copy(whole.type(), shape());
  read(0, {copy.mutable_data(), copy.byte_size()});
  return copy;
}

}  // namespace troupe::core
