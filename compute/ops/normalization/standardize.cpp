// The normalisations that take their statistics from the input itself.

#include <cmath>
#include <limits>

#include "base/numbers.hpp"
#include "base/type_dispatch.hpp"
#include "compute/kernels/convert.hpp"
#include "compute/kernels/lanes.hpp"
#include "compute/kernels/rows.hpp"
#include "compute/kernels/strided.hpp"
#include "compute/kernels/strips.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

constexpr float kDefaultNormEpsilon = 1e-5F;

enum class Centering { kOnMean, kOnZero };

template <class T>
struct RowMoments {
  T mean;
  T variance;  // with epsilon

  // What gives the row a mean square of 1.
  Affine<T> standardizing() const { return {.center = mean, .factor = 1 / std::sqrt(variance)}; }

  bool has_exact_deviation() const {
    const T deviation = std::sqrt(variance);
    return deviation * deviation == variance && std::fma(deviation, deviation, -variance) == 0;
  }
};

// Two passes, because one loses small deviations.
template <class T>
RowMoments<T> moments_of(const RowLoops<T>& loops, std::span<const T> row, Centering centering,
                         double epsilon) {
  const T mean =
      centering == Centering::kOnMean ? loops.sum(row, Summand::kValue, 0) / row.size() : 0;
  const T variance = loops.sum(row, Summand::kSquare, mean) / row.size() + epsilon;
  return {mean, variance};
}

// Quotients by an exact deviation may be exact, which products with its reciprocal are not.
template <class T>
void standardize_row(const RowLoops<T>& loops, std::span<const T> row, RowMoments<T> moments,
                     const T* scales, const T* biases, T* to) {
  Affine<T> affine = moments.standardizing();
  if (moments.has_exact_deviation()) {
    const T deviation = std::sqrt(moments.variance);
    std::ranges::transform(row, to, [&](T x) { return (x - moments.mean) / deviation; });
    row = {to, row.size()};
    affine = {};
  }
  affine.scales = scales;
  affine.biases = biases;
  loops.apply(row, affine, to);
}

// LayerNormalization, and RMSNormalization, which has no mean and no bias.
class LayerNormalization final : public Op {
 public:
  LayerNormalization(const Operation& operation, Centering centering)
      : centering_(centering),
        axis_(operation.integer("axis", -1)),
        epsilon_(operation.real("epsilon", kDefaultNormEpsilon)),
        statistics_type_(element_type_numbered(operation.integer("stash_type", 1))) {
    if (!is_float(statistics_type_))
      throw ModelError("stash_type {} is not a float", statistics_type_);
  }

  Facts infer(InputFacts in) const override {
    const SymbolicShape& shape = in[0].shape;
    require_float_inputs(in);
    if (!is_float(in[1].type)) refuse_type(in[1].type);
    for (size_t i = 1; i < in.size(); ++i)
      if (in.has(i) && !may_broadcast_to(in[i].shape, shape))
        throw ModelError("{} {} does not broadcast to X {}", i == 1 ? "scale" : "bias", in[i].shape,
                         shape);
    Fact statistics = {statistics_type_};
    if (shape.has_rank()) {
      Dims dims = shape.dims();
      std::fill(dims.begin() + normalize_axis(axis_, shape.rank()), dims.end(), 1);
      statistics.shape = dims;
    }
    if (centering_ == Centering::kOnZero) return {{in[1].type, shape}};
    require_type_of_first(in, {1, 2});
    return {{in[0].type, shape}, statistics, statistics};
  }

  void run(Inputs in, Outputs out) const override {
    const Tensor x = converted(in[0], out[0].type());
    const int64_t axis = normalize_axis(axis_, x.rank());
    const int64_t length = x.shape().product(axis, x.rank());
    const Tensor scales = spread(in[1], x.shape(), axis);
    const Tensor biases = spread(in[2], x.shape(), axis);
    with_float_type(x.type(), [&]<class T>() {
      const RowLoops<T>& loops = row_loops<T>();
      const auto part_for = [&](const Tensor& factors, int64_t row) -> const T* {
        if (!factors) return nullptr;
        return factors.data<T>() + (factors.size() == length ? 0 : row * length);
      };
      parallel_for(x.shape().product(0, axis), row_effort(length), [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) {
          const std::span from(x.data<T>() + row * length, length);
          const RowMoments<T> moments = moments_of(loops, from, centering_, epsilon_);
          standardize_row(loops, from, moments, part_for(scales, row), part_for(biases, row),
                          out[0].mutable_data<T>() + row * length);
          if (out.size() > 1) set_number(out[1], row, moments.mean);
          if (out.size() > 2) set_number(out[2], row, moments.standardizing().factor);
        }
      });
    });
  }

 private:
  // As one row, or as all of them if the rows differ.
  static Tensor spread(const Tensor& factors, Shape shape, int64_t axis) {
    if (!factors) return factors;
    const int64_t own_axis = std::max<int64_t>(0, axis - (shape.rank() - factors.rank()));
    if (factors.shape().product(0, own_axis) == 1)
      for (int64_t outer = 0; outer < axis; ++outer) shape[outer] = 1;
    return factors.size() == shape.element_count() ? factors : expanded(factors, shape);
  }

  Centering centering_;
  int64_t axis_;
  float epsilon_;
  ElementType statistics_type_;
};

// GroupNormalization, and InstanceNormalization, in which each channel is a group.
class GroupNormalization final : public Op {
 public:
  GroupNormalization(const Operation& operation, bool has_groups)
      : groups_(has_groups ? operation.integer("num_groups") : kEachChannel),
        scales_groups_(has_groups && operation.version < 21),
        epsilon_(operation.real("epsilon", kDefaultNormEpsilon)) {
    if (has_groups && groups_ < 1) throw ModelError("num_groups is {}", groups_);
  }

  Facts infer(InputFacts in) const override {
    require_float_inputs(in, {1, 2});
    const SymbolicShape& shape = in[0].shape;
    if (!shape.has_rank()) return {{in[0].type}};
    if (shape.rank() < 2) throw ModelError("X {} has no channel axis", shape);
    if (groups_ != kEachChannel && shape[1].is_constant() && shape[1].constant() % groups_ != 0)
      throw ModelError("{} channels do not make {} equal groups", shape[1], groups_);
    const Dim count = scales_groups_ ? groups_ : shape[1];
    for (size_t i = 1; i <= 2; ++i)
      if (differ(in[i].shape.element_count(), count))
        throw ModelError("{} {} does not have {} elements", i == 1 ? "scale" : "bias", in[i].shape,
                         count);
    return {{in[0].type, shape}};
  }

  void run(Inputs in, Outputs out) const override {
    const Tensor& x = in[0];
    const int64_t groups = groups_ == kEachChannel ? x.dim(1) : groups_;
    const int64_t parts = in[1].size() / groups;  // of a group, each with a scale of its own
    const int64_t length = x.size() / x.dim(0) / groups;
    const int64_t part_length = length / parts;
    with_float_type(x.type(), [&]<class T>() {
      const RowLoops<T>& loops = row_loops<T>();
      parallel_for(x.dim(0) * groups, row_effort(length), [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) {
          const std::span from(x.data<T>() + row * length, length);
          const Affine<T> group =
              moments_of(loops, from, Centering::kOnMean, epsilon_).standardizing();
          for (int64_t part = 0; part < parts; ++part) {
            const int64_t index = row % groups * parts + part;
            const Affine<T> affine = {group.center, group.factor * in[1].data<T>()[index],
                                      in[2].data<T>()[index]};
            loops.apply(from.subspan(part * part_length, part_length), affine,
                        out[0].mutable_data<T>() + row * length + part * part_length);
          }
        }
      });
    });
  }

 private:
  static constexpr int64_t kEachChannel = 0;

  int64_t groups_;
  bool scales_groups_;  // and not channels
  float epsilon_;
};

class MeanVarianceNormalization final : public Op {
 public:
  explicit MeanVarianceNormalization(const Operation& operation)
      : axes_(operation.has("axes") ? operation.integers("axes") : std::vector<int64_t>{0, 2, 3}) {}

  Facts infer(InputFacts in) const override {
    require_float_inputs(in);
    if (in[0].shape.has_rank()) axes_for(in[0].shape.rank());
    return {{in[0].type, in[0].shape}};
  }

  void run(Inputs in, Outputs out) const override {
    constexpr double kAddedToDeviation = 1e-9;
    with_float_type(in[0].type(), [&]<class T>() {
      const RowLoops<T>& loops = row_loops<T>();
      map_lanes<T>(in[0], axes_for(in[0].rank()), out[0], [&](std::span<const T> from, T* to) {
        Affine<T> affine = moments_of(loops, from, Centering::kOnMean, 0).standardizing();
        affine.factor = 1 / (1 / affine.factor + kAddedToDeviation);
        loops.apply(from, affine, to);
      });
    });
  }

 private:
  Shape axes_for(int64_t rank) const {
    Shape axes;
    for (const int64_t axis : axes_) axes.push_back(normalize_axis(axis, rank));
    for (int64_t axis = 0; axes_.empty() && axis < rank; ++axis) axes.push_back(axis);
    return axes;
  }

  std::vector<int64_t> axes_;
};

class LpNormalization final : public Op {
 public:
  explicit LpNormalization(const Operation& operation)
      : axis_(operation.integer("axis", -1)), power_(operation.integer("p", 2)) {
    if (power_ != 1 && power_ != 2) throw ModelError("p is {}, not 1 or 2", power_);
  }

  Facts infer(InputFacts in) const override {
    require_float_inputs(in);
    if (in[0].shape.has_rank()) normalize_axis(axis_, in[0].shape.rank());
    return {{in[0].type, in[0].shape}};
  }

  void run(Inputs in, Outputs out) const override {
    with_float_type(in[0].type(), [&]<class T>() {
      const RowLoops<T>& loops = row_loops<T>();
      const auto divide = strip_loops<T>().divide;
      const Shape axes = {normalize_axis(axis_, in[0].rank())};
      map_lanes<T>(in[0], axes, out[0], [&](std::span<const T> from, T* to) {
        const T norm = power_ == 1 ? loops.sum(from, Summand::kMagnitude, 0)
                                   : std::sqrt(loops.sum(from, Summand::kSquare, 0));
        divide(from.data(), norm == 0 ? std::numeric_limits<T>::infinity() : norm, to, from.size());
      });
    });
  }

 private:
  int64_t axis_;
  int64_t power_;
};

}  // namespace

void add_standardize_ops(OpTable& table) {
  constexpr uint32_t kTraits = kWidens | kInPlace;
  const std::string stash =
      "Statistics are computed in float32 or better, whatever stash_type says.";
  table.add<LayerNormalization>("LayerNormalization",
                                {.inputs = {2, 3}, .traits = kTraits, .note = stash},
                                Centering::kOnMean);
  table.add<LayerNormalization>("RMSNormalization",
                                {.since = 23, .inputs = {2, 2}, .traits = kTraits, .note = stash},
                                Centering::kOnZero);
  table.add<GroupNormalization>("GroupNormalization",
                                {.since = 18, .inputs = {3, 3}, .traits = kTraits, .note = stash},
                                true);
  table.add<GroupNormalization>("InstanceNormalization", {.inputs = {3, 3}, .traits = kTraits},
                                false);
  table.add<MeanVarianceNormalization>("MeanVarianceNormalization",
                                       {.since = 9, .traits = kTraits});
  table.add<LpNormalization>("LpNormalization", {.traits = kTraits, .note = "Zeros stay zeros."});
}

}  // namespace troupe::core
