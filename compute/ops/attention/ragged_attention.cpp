// RaggedAttention(query, key, value, lengths, bias) is attention within each of several sequences,
// whose tokens follow each other without padding. The first three and the result are
// [tokens, heads * size]. The bias is [heads, longest, longest], and optional. A sequence's bits do
// not depend on the others.

#include <cmath>

#include "compute/kernels/attend.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

class RaggedAttention final : public Op {
 public:
  explicit RaggedAttention(const Operation& operation) : heads_(operation.integer("heads")) {
    if (heads_ < 1) throw ModelError("it has {} heads", heads_);
  }

  Facts infer(InputFacts in) const override {
    const SymbolicShape shape = shape_of_rank(in[0], "query", 2);
    for (size_t i = 0; i < kLengths; ++i) {
      require_type(in[i], "an operand", {kFloat32});
      require_shape(in[i], "an operand", shape.dims());
    }
    if (shape[1].is_constant() && shape[1].constant() % heads_ != 0)
      throw ModelError("{} heads cannot share {} columns", heads_, shape[1]);
    require_type(in[kLengths], "lengths", {kInt64});
    if (in.has(kBias)) {
      const Dim longest = shape_of_rank(in[kBias], "bias", 3)[1];
      require_type(in[kBias], "bias", {kFloat32});
      require_shape(in[kBias], "bias", {heads_, longest, longest});
    }
    return {{kFloat32, shape}};
  }

  void run(Inputs in, Outputs out) const override {
    const std::vector<int64_t> starts = starts_of(in);
    const int64_t count = std::ssize(starts) - 1;
    const double mean_length = static_cast<double>(starts.back()) / count;
    parallel_for(count, mean_length * mean_length * in[0].dim(1), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i)
        attend_within(in, out[0], starts[i], starts[i + 1] - starts[i]);
    });
  }

  double cost(InputFacts in, std::span<const Fact>) const override {
    const double elements = estimated_elements(in[0]);
    const double mean_length = in[0].shape[0].constant() / estimated_elements(in[kLengths]);
    return std::isfinite(mean_length) ? 4 * elements * mean_length : 0;
  }

 private:
  static constexpr size_t kLengths = 3;
  static constexpr size_t kBias = 4;

  // And then the end.
  static std::vector<int64_t> starts_of(Inputs in) {
    const int64_t tokens = in[0].dim(0);
    const int64_t longest = in.has(kBias) ? in[kBias].dim(1) : tokens;
    std::vector<int64_t> starts = {0};
    for (const int64_t length : in[kLengths].elements<int64_t>()) {
      if (length < 1 || length > longest) throw InputError("a sequence has {} tokens", length);
      starts.push_back(starts.back() + length);
    }
    if (starts.back() != tokens)
      throw InputError("the sequences have {} tokens, not {}", starts.back(), tokens);
    return starts;
  }

  void attend_within(Inputs in, const Tensor& out, int64_t start, int64_t length) const {
    const int64_t width = out.dim(1);
    const int64_t size = width / heads_;
    const auto by_head = [&](const Tensor& all) -> HeadMatrices {
      const std::byte* first = all.data() + start * width * sizeof(float);
      return {Tensor(kFloat32, {length, width}, first, nullptr),
              {{1, heads_, length, size}, {0, size, width, 1}}};
    };
    AttentionJob job = {.query = by_head(in[0]),
                        .key = by_head(in[1]),
                        .value = by_head(in[2]),
                        .out = by_head(out),
                        .scale = 1 / std::sqrt(size)};
    if (in.has(kBias)) {
      const int64_t longest = in[kBias].dim(1);
      job.mask = {in[kBias], {{1, heads_, length, length}, {0, longest * longest, longest, 1}}};
    }
    attend(std::move(job));
  }

  int64_t heads_;
};

}  // namespace

void add_ragged_attention_ops(OpTable& table) {
  table.add<RaggedAttention>("troupe.RaggedAttention", {.inputs = {4, 5}});
}

}  // namespace troupe::core
