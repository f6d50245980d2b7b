#include "formats/checkpoint/encoders/positions.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace troupe::core {
namespace {

// All keys that are further from their query are in the same bucket as these.
constexpr int64_t kFarthestKey = 128;

// Keys after the query have the second half of the buckets. In each half, the nearest distances
// have a bucket each, and then every doubling has two.
int64_t bucket_of(int64_t offset) {
  constexpr int64_t kHalf = kDistanceBuckets / 2;
  constexpr int64_t kNearest = kHalf / 2;
  const int64_t first = offset > 0 ? kHalf : 0;
  const int64_t distance = std::abs(offset);
  if (distance < kNearest) return first + distance;
  const auto squared_ratio = static_cast<uint64_t>(distance * distance / (kNearest * kNearest));
  const auto half_doublings = static_cast<int64_t>(std::bit_width(squared_ratio) - 1);
  return first + std::min(kNearest + half_doublings, kHalf - 1);
}

// 0, 1, ... up to the length.
Operand token_indices(const EncoderWriter& writer, const Operand& ids) {
  const Operand length =
      writer.apply({"Gather"}, {writer.apply({"Shape"}, {ids}), integer_operand(1)});
  return writer.apply({"Range"}, {integer_operand(0), length, integer_operand(1)});
}

}  // namespace

Operand position_ids(const EncoderWriter& writer, const Operand& ids) {
  const std::optional<int64_t> padding_id = writer.encoder().padding_id;
  if (!padding_id) return token_indices(writer, ids);
  const Operand padding = integer_operand(*padding_id);
  const Operand is_padding = writer.apply({"Equal"}, {ids, padding});
  const Operand counts = writer.cast(writer.apply({"Not"}, {is_padding}), kInt64);
  const Operand so_far = writer.apply({"CumSum"}, {counts, integer_operand(1)});
  return writer.apply({"Where"}, {is_padding, padding, writer.apply({"Add"}, {so_far, padding})});
}

Operand distance_bias(const EncoderWriter& writer, const Operand& ids) {
  std::vector<int64_t> buckets;
  for (int64_t offset = -kFarthestKey; offset <= kFarthestKey; ++offset)
    buckets.push_back(bucket_of(offset));
  const Operand by_bucket = writer.apply(
      {"Transpose"},
      {writer.table("relative_attention_bias", kDistanceBuckets, writer.encoder().heads)});
  const Operation look_up = {"Gather", {{"axis", 1}}};
  const Operand by_offset = writer.apply(look_up, {by_bucket, writer.list(buckets)});

  const Operand keys = token_indices(writer, ids);
  const Operand queries = writer.apply({"Unsqueeze"}, {keys, writer.list({1})});
  const Operand offsets = writer.apply({"Sub"}, {keys, queries});
  const Operand columns =
      writer.apply({"Clip"}, {writer.apply({"Add"}, {offsets, integer_operand(kFarthestKey)}),
                              integer_operand(0), integer_operand(2 * kFarthestKey)});
  return writer.apply(look_up, {by_offset, columns});
}

}  // namespace troupe::core
