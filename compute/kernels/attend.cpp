#include "compute/kernels/attend.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <type_traits>

#include "base/type_dispatch.hpp"
#include "compute/kernels/gemm_strip.hpp"
#include "compute/kernels/key_scores.hpp"
#include "compute/kernels/rows.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

// Few enough for their scores to stay in the cache, and enough to pay for fetching the keys.
constexpr int64_t kQueriesAtOnce = 24;
// For more, transposing the keys pays.
constexpr int64_t kMostQueriesOfUnpackedKeys = 4;

template <class T>
MatrixView<T> matrix_at(const HeadMatrices& all, int64_t item, int64_t head, int64_t row = 0) {
  const Shape& strides = all.layout.strides;
  return {all.tensor.data<T>() + all.offset(item, head, row), strides[2], strides[3]};
}

// One thread's share of a job, with its scratch memory.
template <class T>
class Attender {
 public:
  explicit Attender(AttentionJob& job)
      : job_(job),
        keys_(job.key.rows()),
        group_(job.out.heads() / job.key.heads()),
        score_stride_(panel_count(keys_) * kPanelWidth),
        packs_(kIsFloat && (group_ > 1 || job.out.rows() > kQueriesAtOnce)) {
    const int64_t rows = std::min(kQueriesAtOnce, job.out.rows());
    scores_ = Tensor(kTypeOf<T>, {rows, score_stride_});
    sums_ = Tensor(kTypeOf<T>, {rows, job.out.columns()});
    if (!packs_) return;
    packed_keys_ = Tensor(kFloat32, {panel_count(keys_), job.key.columns(), kPanelWidth});
    packed_values_ = Tensor(kFloat32, {panel_count(job.out.columns()), keys_, kPanelWidth});
  }

  void run(int64_t item, int64_t head, int64_t first_query) {
    select(item, head);
    const int64_t rows = std::min(kQueriesAtOnce, job_.out.rows() - first_query);
    std::array<int64_t, kQueriesAtOnce> seen;
    for (int64_t row = 0; row < rows; ++row) seen[row] = keys_seen(first_query + row);
    const int64_t span = job_.scores ? keys_ : *std::max_element(&seen[0], &seen[0] + rows);

    const int64_t stride = score(first_query, rows, span);
    std::array<T, kQueriesAtOnce> factors;
    for (int64_t row = 0; row < rows; ++row) {
      const std::span<T> scores(scores_.mutable_data<T>() + row * stride, span);
      factors[row] = weigh(first_query + row, scores, seen[row]);
    }
    sum_values(rows, span, stride);

    const int64_t size = job_.out.columns();
    T* out = job_.out.tensor.mutable_data<T>();
    for (int64_t row = 0; row < rows; ++row)
      loops_.apply(std::span(sums_.data<T>() + row * size, size), {.factor = factors[row]},
                   out + job_.out.offset(item, head, first_query + row));
  }

 private:
  static constexpr bool kIsFloat = std::is_same_v<T, float>;
  static constexpr T kInfinity = std::numeric_limits<T>::infinity();

  void select(int64_t item, int64_t head) {
    const bool same_keys = item == item_ && head / group_ == head_ / group_;
    item_ = item;
    head_ = head;
    if (same_keys) return;
    key_ = matrix_at<T>(job_.key, item, head / group_).transposed();
    value_ = matrix_at<T>(job_.value, item, head / group_);
    if constexpr (kIsFloat) {
      if (!packs_) return;
      pack_panels(key_, job_.key.columns(), keys_, packed_keys_.mutable_data<float>());
      pack_panels(value_, keys_, job_.out.columns(), packed_values_.mutable_data<float>());
    }
  }

  const T* mask_of(int64_t query) const {
    return job_.mask.tensor ? matrix_at<T>(job_.mask, item_, head_, query).data : nullptr;
  }

  // The keys that anything but the mask's values lets a query see.
  int64_t keys_allowed(int64_t query) const {
    int64_t count = job_.mask.tensor ? std::min(keys_, job_.mask.columns()) : keys_;
    if (job_.causal_offset) count = std::min(count, query + *job_.causal_offset + 1);
    if (job_.key_counts != nullptr) count = std::clamp<int64_t>(job_.key_counts[item_], 0, count);
    return count;
  }

  // Later keys have no weight.
  int64_t keys_seen(int64_t query) const {
    // Models hide a key with -inf or the lowest float. That one still has a weight if all have it.
    constexpr T kHidden = std::numeric_limits<float>::lowest() / 2;
    const int64_t allowed = keys_allowed(query);
    if (!job_.mask.tensor) return allowed;
    const std::span<const T> mask(mask_of(query), allowed);
    const int64_t length = loops_.length_above(mask, kHidden);
    return length > 0 && mask[length - 1] > kHidden / 2 ? length
                                                        : loops_.length_above(mask, -kInfinity);
  }

  int64_t first_key_seen(int64_t query, int64_t seen) const {
    if (!job_.window || !job_.causal_offset || seen == 0) return 0;
    return std::clamp<int64_t>(query + *job_.causal_offset + 1 - *job_.window, 0, seen - 1);
  }

  // Returns the distance between rows of scores.
  int64_t score(int64_t first_query, int64_t rows, int64_t span) {
    const MatrixView<T> queries = matrix_at<T>(job_.query, item_, head_, first_query);
    if constexpr (kIsFloat) {
      // Whole panels are stored faster.
      const int64_t stride = panel_count(span) * kPanelWidth;
      if (!packs_ && rows <= kMostQueriesOfUnpackedKeys && queries.column_stride == 1 &&
          key_.row_stride == 1 && job_.key.columns() % kPanelWidth == 0) {
        score_keys({rows, span, job_.key.columns(), queries, key_.transposed(), value_,
                    scores_.mutable_data<float>(), stride});
        return stride;
      }
      multiply_on_this_thread({.rows = rows,
                               .depth = job_.key.columns(),
                               .columns = packs_ ? stride : span,
                               .left = queries,
                               .right = key_,
                               .packed_right = packs_ ? packed_keys_.data<float>() : nullptr,
                               .out = scores_.mutable_data<float>(),
                               .out_stride = stride});
      return stride;
    } else {
      multiply_plain(rows, job_.key.columns(), span, queries, key_, scores_.mutable_data<T>());
      return span;
    }
  }

  // Turns scores into weights, all but for the factor that it returns.
  T weigh(int64_t query, std::span<T> scores, int64_t seen) {
    T scale = job_.scale;
    record(ScoreStage::kScaled, query, scores, {.factor = scale});
    if (job_.softcap > 0) {
      loops_.apply(scores, {.factor = static_cast<T>(scale / job_.softcap)}, scores.data());
      if constexpr (kIsFloat)
        activate(Activation::kTanh, scores);
      else
        for (T& score : scores) score = std::tanh(score);
      scale = job_.softcap;
    }
    record(ScoreStage::kCapped, query, scores, {.factor = scale});
    if (job_.scores)
      record(ScoreStage::kMasked, query, scores.first(keys_allowed(query)),
             {.factor = scale, .biases = mask_of(query)});

    const int64_t first = first_key_seen(query, seen);
    const T* mask = job_.mask.tensor ? mask_of(query) + first : nullptr;
    std::ranges::fill(scores.first(first), 0);
    const T sum =
        loops_.exponentiate(scores.subspan(first, seen - first), scale, mask, scores.data() + first)
            .sum;
    const bool zeroed = keys_ == 0 || (job_.zeroed != ZeroedQueries::kNone && seen == 0) ||
                        (job_.zeroed == ZeroedQueries::kThoseWithNaN && std::isnan(sum));
    std::ranges::fill(scores.subspan(zeroed ? 0 : seen), 0);
    const T factor = zeroed ? 0 : 1 / sum;
    record(ScoreStage::kWeights, query, scores, {.factor = factor});
    return factor;
  }

  void record(ScoreStage stage, int64_t query, std::span<const T> scores, const Affine<T>& affine) {
    if (!job_.scores || job_.stage != stage) return;
    const int64_t row = (item_ * job_.out.heads() + head_) * job_.out.rows() + query;
    T* to = job_.scores.mutable_data<T>() + row * keys_;
    loops_.apply(scores, affine, to);
    std::fill(to + scores.size(), to + keys_, -kInfinity);
  }

  void sum_values(int64_t rows, int64_t span, int64_t stride) {
    const MatrixView<T> weights = {scores_.data<T>(), stride};
    if constexpr (kIsFloat) {
      multiply_on_this_thread({.rows = rows,
                               .depth = span,
                               .columns = job_.out.columns(),
                               .left = weights,
                               .right = value_,
                               .packed_right = packs_ ? packed_values_.data<float>() : nullptr,
                               .packed_depth = keys_,
                               .out = sums_.mutable_data<float>(),
                               .out_stride = job_.out.columns()});
    } else {
      multiply_plain(rows, span, job_.out.columns(), weights, value_, sums_.mutable_data<T>());
    }
  }

  AttentionJob& job_;
  const RowLoops<T>& loops_ = row_loops<T>();
  const int64_t keys_;
  const int64_t group_;  // heads for each head of keys
  const int64_t score_stride_;
  const bool packs_;  // whether keys and values serve more than one block of queries
  Tensor scores_;
  Tensor sums_;
  Tensor packed_keys_;
  Tensor packed_values_;
  int64_t item_ = -1;
  int64_t head_ = -1;
  MatrixView<T> key_;
  MatrixView<T> value_;
};

// With one query, the heads that share keys become the rows of one head, which reads them once.
void fold_groups_into_rows(AttentionJob& job) {
  const int64_t group = job.out.heads() / job.key.heads();
  if (job.out.rows() != 1 || job.window ||
      (job.causal_offset && *job.causal_offset + 1 < job.key.rows()))
    return;
  for (HeadMatrices* matrices : {&job.query, &job.mask, &job.out}) {
    if (!matrices->tensor) continue;
    StridedShape& layout = matrices->layout;
    layout.sizes[1] = job.key.heads();
    layout.sizes[2] = group;
    layout.strides[2] = layout.strides[1];
    layout.strides[1] *= group;
  }
}

}  // namespace

void attend(AttentionJob job) {
  if (job.out.tensor.size() == 0 && (!job.scores || job.scores.size() == 0)) return;
  fold_groups_into_rows(job);
  const int64_t heads = job.out.heads();
  const int64_t blocks = (job.out.rows() + kQueriesAtOnce - 1) / kQueriesAtOnce;
  const double cost = product_effort(std::min(job.out.rows(), kQueriesAtOnce), job.key.rows(),
                                     job.key.columns() + job.out.columns());
  with_float_type(job.out.tensor.type(), [&]<class T>() {
    parallel_for(job.out.batch() * heads * blocks, cost, [&](int64_t begin, int64_t end) {
      Attender<T> attender(job);
      for (int64_t task = begin; task < end; ++task)
        attender.run(task / blocks / heads, task / blocks % heads, task % blocks * kQueriesAtOnce);
    });
  });
}

}  // namespace troupe::core
