#include <algorithm>

#include "base/type_dispatch.hpp"
#include "compute/kernels/lanes.hpp"
#include "compute/kernels/rotate_neighbours.hpp"
#include "compute/kernels/rows.hpp"
#include "compute/kernels/walk.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/attention/head_shape.hpp"
#include "compute/ops/checks.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

// As rotate_neighbours(), with an angle for each element rather than each pair.
template <class T>
void rotate_each_neighbour(const T* from, int64_t size, Angles<T> angles, T* to) {
  for (int64_t i = 0; i < size; i += 2) {
    const T x = from[i];
    const T y = from[i + 1];
    to[i] = x * angles.cosines[i] - y * angles.sines[i];
    to[i + 1] = y * angles.cosines[i + 1] + x * angles.sines[i + 1];
  }
}

class RotaryEmbedding final : public Op {
 public:
  explicit RotaryEmbedding(const Operation& operation)
      : heads_(operation.integer("num_heads", 0)),
        rotated_(operation.integer("rotary_embedding_dim", 0)),
        interleaved_(operation.flag("interleaved")) {
    if (rotated_ < 0) throw ModelError("rotary_embedding_dim is {}", rotated_);
  }

  Facts infer(InputFacts in) const override {
    require_float_inputs(in, {1, 2});
    const HeadShape x = HeadShape::of("X", in[0].shape, heads_);
    const Dim rotated = rotated_ == 0 ? x.size : rotated_;
    if ((x.size - rotated).is_negative() || (rotated.is_constant() && rotated.constant() % 2 != 0))
      throw ModelError("cannot rotate {} elements of a head of size {}", rotated, x.size);
    const Dim pairs = floor_div(rotated, 2);
    const SymbolicShape tokens = Dims{x.batch, x.length};
    if (in.has(3) && (in[3].type != kInt64 || !may_broadcast_to(in[3].shape, tokens)))
      throw ModelError("position_ids is {}, not int64{}", in[3], tokens);
    const SymbolicShape wanted =
        in.has(3) ? Dims{Dim::unknown(), pairs} : Dims{x.batch, x.length, pairs};
    for (size_t i = 1; i <= 2; ++i) {
      const SymbolicShape& cache = in[i].shape;
      if (cache.has_rank() && (cache.rank() != wanted.rank() || differ(cache[-1], pairs) ||
                               !may_broadcast_to(cache, wanted)))
        throw ModelError("{} is {}, not {}", i == 1 ? "cos_cache" : "sin_cache", cache, wanted);
    }
    return {{in[0].type, in[0].shape}};
  }

  void run(Inputs in, Outputs out) const override {
    const HeadMatrices x = head_matrices(in[0], heads_);
    const int64_t pairs = in[1].dim(-1);
    with_float_type(in[0].type(), [&]<class T>() {
      const RowLoops<T>& loops = row_loops<T>();
      const double effort = x.heads() * row_effort(x.columns()) / 2;
      parallel_for(x.batch() * x.rows(), effort, [&](int64_t begin, int64_t end) {
        for (int64_t token = begin; token < end; ++token) {
          const int64_t item = token / x.rows();
          const int64_t row = token % x.rows();
          const Angles<T> angles = {in[1].data<T>() + cache_row(in[1], in[3], item, row) * pairs,
                                    in[2].data<T>() + cache_row(in[2], in[3], item, row) * pairs};
          for (int64_t head = 0; head < x.heads(); ++head) {
            const T* from = in[0].data<T>() + x.offset(item, head, row);
            T* to = out[0].mutable_data<T>() + x.offset(item, head, row);
            if (interleaved_)
              rotate_neighbours(from, pairs, angles, to);
            else
              loops.rotate_halves(from, pairs, angles, angles, to);
            std::copy(from + 2 * pairs, from + x.columns(), to + 2 * pairs);
          }
        }
      });
    });
  }

 private:
  static int64_t cache_row(const Tensor& cache, const Tensor& positions, int64_t item,
                           int64_t row) {
    const Shape strides =
        broadcast_strides(positions ? positions.shape() : Shape{cache.dim(0), cache.dim(1)}, 2);
    const int64_t token = item * strides[0] + row * strides[1];
    if (!positions) return token;
    const int64_t position = positions.data<int64_t>()[token];
    if (position < 0 || position >= cache.dim(0))
      throw InputError("position {} is out of range for a cache of {}", position, cache.dim(0));
    return position;
  }

  int64_t heads_;
  int64_t rotated_;
  bool interleaved_;
};

// RotatePairs(x, cosines, sines) = x * cosines + turned * sines, where `turned` has (-b, a) for
// each pair (a, b) of x. It broadcasts on all axes but the last. x may have a Transpose absorbed.
class RotatePairs final : public Op {
 public:
  explicit RotatePairs(const Operation& operation)
      : order_(operation, "perm"), interleaved_(operation.flag("interleaved")) {
    if (!order_.keeps_last_axis()) throw ModelError("perm moves the last axis");
  }

  Facts infer(InputFacts in) const override {
    require_float_inputs(in, {1, 2});
    const SymbolicShape shape =
        broadcast(order_.of(in[0].shape), broadcast(in[1].shape, in[2].shape));
    for (size_t i = 0; shape.has_rank() && i < in.size(); ++i) {
      const SymbolicShape& own = in[i].shape;
      if (own.has_rank() &&
          (own.rank() == 0 || (own[-1].is_constant() && own[-1].constant() % 2 != 0)))
        throw ModelError("the rows of {} do not divide into pairs", in[i]);
    }
    return {{in[0].type, shape}};
  }

  void run(Inputs in, Outputs out) const override {
    const int64_t rank = out[0].rank();
    const Shape x = order_.of(in[0].shape(), rank).strides;
    const Shape cosines = broadcast_strides(in[1].shape(), rank);
    const Shape sines = broadcast_strides(in[2].shape(), rank);
    Walk rows;
    for (int64_t axis = 0; axis + 1 < rank; ++axis)
      rows.add({out[0].dim(axis), {x[axis], cosines[axis], sines[axis]}});
    const Walk::Offsets& steps = rows.innermost().strides;
    const int64_t half = out[0].dim(-1) / 2;
    with_float_type(in[0].type(), [&]<class T>() {
      const RowLoops<T>& loops = row_loops<T>();
      rows.visit_in_parallel(half, [&](const Walk::Offsets& at, int64_t position, int64_t count) {
        for (int64_t i = 0; i < count; ++i) {
          const Angles<T> first = {in[1].data<T>() + at[1] + i * steps[1],
                                   in[2].data<T>() + at[2] + i * steps[2]};
          const T* from = in[0].data<T>() + at[0] + i * steps[0];
          T* to = out[0].mutable_data<T>() + (position + i) * 2 * half;
          if (interleaved_)
            rotate_each_neighbour(from, 2 * half, first, to);
          else
            loops.rotate_halves(from, half, first, {first.cosines + half, first.sines + half}, to);
        }
      });
    });
  }

 private:
  AxisOrder order_;
  bool interleaved_;
};

}  // namespace

void add_rotary_ops(OpTable& table) {
  table.add<RotaryEmbedding>("RotaryEmbedding", {.since = 23, .inputs = {3, 4}, .traits = kWidens});
  table.add<RotatePairs>("troupe.RotatePairs", {.inputs = {3, 3}, .traits = kWidens});
}

}  // namespace troupe::core
