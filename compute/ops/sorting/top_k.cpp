#include <algorithm>
#include <array>
#include <cstring>

#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"
#include "compute/ops/sorting/order_keys.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

// The k highest keys of those offered, in linear time whatever their order.
class Shortlist {
 public:
  struct Entry {
    uint64_t key;
    int64_t index;

    bool operator<(const Entry& other) const {
      return key != other.key ? key > other.key : index < other.index;
    }
  };

  explicit Shortlist(int64_t k)
      : k_(k), storage_(kUint64, {2 * k, 2}), entries_(storage_.mutable_data<Entry>()) {}

  // Indices must rise.
  void offer(uint64_t key, int64_t index) {
    if (key <= bar_ && has_bar_) return;
    entries_[count_++] = {key, index};
    if (count_ == 2 * k_) cut();
  }

  // The best first. The list is then ready for another row.
  std::span<const Entry> finish() {
    if (count_ > k_) cut();
    std::sort(entries_, entries_ + k_);
    count_ = 0;
    has_bar_ = false;
    return {entries_, entries_ + k_};
  }

 private:
  void cut() {
    std::nth_element(entries_, entries_ + k_ - 1, entries_ + count_);
    count_ = k_;
    bar_ = entries_[k_ - 1].key;
    has_bar_ = true;
  }

  int64_t k_;
  Tensor storage_;
  Entry* entries_;
  int64_t count_ = 0;
  uint64_t bar_ = 0;
  bool has_bar_ = false;
};

class TopK final : public Op {
 public:
  explicit TopK(const Operation& operation)
      : axis_(operation.integer("axis", -1)), flip_(operation.flag("largest", true) ? 0 : ~0ULL) {
    if (operation.version < 10) k_ = operation.integer("k");
  }

  Facts infer(InputFacts in) const override {
    const Fact& x = in[0];
    require_number(x);
    if (!k_ && !in.has(1)) throw ModelError("input K is missing");
    const Dim k = k_ ? Dim(*k_) : count_in(in[1], "K", 0);
    if (!x.shape.has_rank()) return {{x.type}, {kInt64}};
    Dims dims = x.shape.dims();
    Dim& length = dims[normalize_axis(axis_, x.shape.rank())];
    if ((length - k).is_negative())
      throw ModelError("K is {}, but axis {} of {} is shorter", k, axis_, x.shape);
    length = k;
    return {{x.type, dims}, {kInt64, dims}};
  }

  void run(Inputs in, Outputs out) const override {
    constexpr double kCostPerElement = 4;
    const Tensor& x = in[0];
    const int64_t axis = normalize_axis(axis_, x.rank());
    const int64_t length = x.dim(axis);
    const int64_t k = out[0].dim(axis);
    const int64_t stride = x.shape().product(axis + 1, x.rank());
    const size_t width = size_of(x.type());
    parallel_for(x.size() / length, kCostPerElement * length, [&](int64_t begin, int64_t end) {
      Shortlist shortlist(k);
      for (int64_t row = begin; row < end; ++row) {
        const int64_t from = row / stride * length * stride + row % stride;
        int64_t to = row / stride * k * stride + row % stride;
        offer_row(x, from, stride, length, shortlist);
        for (const Shortlist::Entry& entry : shortlist.finish()) {
          std::memcpy(out[0].mutable_data() + to * width,
                      x.data() + (from + entry.index * stride) * width, width);
          if (out.size() > 1) out[1].mutable_data<int64_t>()[to] = entry.index;
          to += stride;
        }
      }
    });
  }

 private:
  void offer_row(const Tensor& x, int64_t first, int64_t stride, int64_t length,
                 Shortlist& shortlist) const {
    constexpr int64_t kChunk = 256;
    std::array<uint64_t, kChunk> keys;
    for (int64_t start = 0; start < length; start += kChunk) {
      const int64_t count = std::min(kChunk, length - start);
      fill_order_keys(x, first + start * stride, stride, std::span(keys).first(count));
      for (int64_t i = 0; i < count; ++i) shortlist.offer(keys[i] ^ flip_, start + i);
    }
  }

  int64_t axis_;
  uint64_t flip_;  // reverses the order of keys
  std::optional<int64_t> k_;
};

}  // namespace

void add_top_k_ops(OpTable& table) {
  table.add<TopK>("TopK",
                  {.inputs = {1, 2},
                   .traits = kWidens,
                   .shape_inputs = {1},
                   .note = "The result is always sorted. NaN counts as the largest value."});
}

}  // namespace troupe::core
