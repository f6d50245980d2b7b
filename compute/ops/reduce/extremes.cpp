// Operators that find where the largest or the least element is. NaN counts as both.

#include "base/type_dispatch.hpp"
#include "compute/kernels/arithmetic.hpp"
#include "compute/kernels/fold.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

template <class T>
bool is_extreme(T x, T extreme) {
  return x == extreme || arithmetic::is_nan(x);
}

// Searches one [length, inner] plane, in which each column holds its extreme.
template <class T>
void find_in_plane(const T* x, const T* extremes, AroundAxis around, bool last, int64_t* indices) {
  if (around.inner == 1) {
    const int64_t step = last ? -1 : 1;
    int64_t k = last ? around.length - 1 : 0;
    while (!is_extreme(x[k], *extremes)) k += step;
    *indices = k;
    return;
  }
  // Later finds replace earlier ones.
  for (int64_t visited = 0; visited < around.length; ++visited) {
    const int64_t k = last ? visited : around.length - 1 - visited;
    for (int64_t i = 0; i < around.inner; ++i)
      if (is_extreme(x[k * around.inner + i], extremes[i])) indices[i] = k;
  }
}

// Folding is vectorised, and what is left is a search that seldom mispredicts.
void find_extremes(Fold fold, const Tensor& x, const AroundAxis& around, bool last,
                   Tensor& indices) {
  Tensor extremes(x.type(), indices.shape());
  fold_axis(fold, x, around, extremes);
  const int64_t plane = around.length * around.inner;
  parallel_for(around.outer, plane, [&](int64_t begin, int64_t end) {
    with_numeric_type(x.type(), [&]<class T>() {
      for (int64_t i = begin; i < end; ++i)
        find_in_plane(x.data<T>() + i * plane, extremes.data<T>() + i * around.inner, around, last,
                      indices.mutable_data<int64_t>() + i * around.inner);
    });
  });
}

class ArgExtreme final : public Op {
 public:
  ArgExtreme(const Operation& operation, Fold fold)
      : fold_(fold),
        axis_(operation.integer("axis", 0)),
        keeps_axis_(operation.flag("keepdims", true)),
        takes_last_(operation.flag("select_last_index")) {}

  Facts infer(InputFacts in) const override {
    const Fact& x = in[0];
    require_number(x);
    if (!x.shape.has_rank()) return {{kInt64}};
    if (x.shape[axis_].is(0)) throw ModelError("axis {} of {} is empty", axis_, x.shape);
    Dims dims = x.shape.dims();
    const auto place = dims.begin() + normalize_axis(axis_, x.shape.rank());
    if (keeps_axis_)
      *place = 1;
    else
      dims.erase(place);
    return {{kInt64, dims}};
  }

  void run(Inputs in, Outputs out) const override {
    const auto around = AroundAxis::of(in[0].shape(), normalize_axis(axis_, in[0].rank()));
    find_extremes(fold_, in[0], around, takes_last_, out[0]);
  }

 private:
  Fold fold_;
  int64_t axis_;
  bool keeps_axis_;
  bool takes_last_;
};

class Hardmax final : public Op {
 public:
  explicit Hardmax(const Operation& operation)
      : flattens_(operation.version < kSingleAxisOpset),
        axis_(operation.integer("axis", flattens_ ? 1 : -1)) {}

  Facts infer(InputFacts in) const override {
    const Fact& x = in[0];
    if (!is_float(x.type)) refuse_type(x.type);
    if (x.shape.has_rank()) normalize_axis(axis_, x.shape.rank());
    return {{x.type, x.shape}};
  }

  void run(Inputs in, Outputs out) const override {
    auto around = AroundAxis::of(in[0].shape(), normalize_axis(axis_, in[0].rank()));
    if (flattens_) around = {around.outer, around.length * around.inner, 1};
    Tensor indices(kInt64, {around.outer, around.inner});
    find_extremes(Fold::kMax, in[0], around, false, indices);
    with_float_type(out[0].type(), [&]<class T>() {
      const std::span<T> result = out[0].mutable_elements<T>();
      std::ranges::fill(result, 0);
      const int64_t* index = indices.data<int64_t>();
      for (int64_t plane = 0; plane < around.outer; ++plane)
        for (int64_t i = 0; i < around.inner; ++i)
          result[(plane * around.length + *index++) * around.inner + i] = 1;
    });
  }

 private:
  static constexpr int kSingleAxisOpset = 13;

  bool flattens_;
  int64_t axis_;
};

}  // namespace

void add_extreme_ops(OpTable& table) {
  const OpSpec spec = {.traits = kWidens, .note = "NaN counts as the extreme, as in NumPy."};
  table.add<ArgExtreme>("ArgMax", spec, Fold::kMax);
  table.add<ArgExtreme>("ArgMin", spec, Fold::kMin);
  table.add<Hardmax>("Hardmax", {.traits = kWidens | kInPlace});
}

}  // namespace troupe::core
