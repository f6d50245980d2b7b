#include "compute/kernels/attend.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/rounding.hpp"
#include "base/type_dispatch.hpp"
#include "compute/kernels/convert.hpp"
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
//
// Queries are first attended quickly: keys are skipped, factors are merged and applied last, and
// nothing is rounded. Where the numbers turn out so extreme that this could change more than the
// last bits, they are attended again, literally.
template <class T>
class Attender {
 public:
  explicit Attender(AttentionJob& job)
      : job_(job),
        steps_(job.graph ? job.graph->steps : std::span<const AppliedMask>()),
        rounds_(job.graph && is_narrow_float(job.graph->type)),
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
    if (!attend_quickly(first_query, rows)) attend_literally(first_query, rows);
    T* out = job_.out.tensor.mutable_data<T>();
    for (int64_t row = 0; row < rows; ++row)
      loops_.apply(sums_of(row), {.factor = factors_[row]},
                   out + job_.out.offset(item, head, first_query + row));
  }

 private:
  static constexpr int64_t kUnknown = -1;
  static constexpr bool kIsFloat = std::is_same_v<T, float>;
  static constexpr T kInfinity = std::numeric_limits<T>::infinity();

  bool attend_quickly(int64_t first_query, int64_t rows) {
    for (int64_t row = 0; row < rows; ++row) seen_[row] = keys_that_matter(first_query + row);
    score(queries_from(first_query), rows);
    for (int64_t row = 0; row < rows; ++row) {
      const T largest_product =
          rounds_ ? loops_.largest_magnitude(scores_of(row).first(seen_[row])) : 0;
      const Exponentials<T> exponentials = weigh(first_query + row, row, job_.scale, false);
      if (seen_[row] > 0 && !is_ordinary(first_query + row, exponentials, largest_product))
        return false;
    }
    sum_values(rows);
    return std::isfinite(loops_.largest_magnitude(
        {sums_.data<T>(), static_cast<size_t>(rows * job_.out.columns())}));
  }

  void attend_literally(int64_t first_query, int64_t rows) {
    for (int64_t row = 0; row < rows; ++row) seen_[row] = keys_seen(first_query + row);
    const double query_scale = job_.graph ? job_.graph->query_scale : 1;
    const int64_t size = job_.key.columns();
    const MatrixView<T> queries = queries_from(first_query);
    Tensor scaled(kTypeOf<T>, {rows, size});
    for (int64_t i = 0; i < scaled.size(); ++i)
      scaled.mutable_data<T>()[i] = *queries.at(i / size, i % size) * query_scale;
    score({scaled.data<T>(), size}, rows);
    for (int64_t row = 0; row < rows; ++row) {
      weigh(first_query + row, row, job_.scale / query_scale, true);
      if (!std::isfinite(factors_[row])) continue;
      loops_.apply(scores_of(row), {.factor = std::exchange(factors_[row], 1)},
                   scores_of(row).data());
      round(scores_of(row));
    }
    sum_values(rows);
    for (int64_t row = 0; row < rows; ++row)
      if (!job_.graph && !std::isfinite(loops_.largest_magnitude(sums_of(row))))
        sum_values_seen(first_query + row, row);
  }

  // The largest number that no node of the graph could overflow on, with room to spare.
  T largest_safe() const {
    constexpr T kForHalves = 32'000;
    constexpr T kForOthers = 1e30;
    return job_.graph && job_.graph->type == kFloat16 ? kForHalves : kForOthers;
  }

  bool is_ordinary(int64_t query, const Exponentials<T>& exponentials, T largest_product) const {
    if (std::isnan(exponentials.sum)) return false;
    if (!job_.graph) return true;
    const T largest = std::abs(exponentials.largest);
    if (largest > largest_safe()) return false;
    if (!rounds_) return true;
    // A narrow type rounds the fractions of large scores away, also where a later mask lowers them.
    constexpr T kLarge = 64;
    const auto raises = [&](const HeadMatrices& mask) {
      return mask.tensor && loops_.length_above(std::span(row_of(mask, query), keys_), kLarge) > 0;
    };
    const bool may_cancel =
        !steps_.empty() &&
        (raises(job_.mask) || std::ranges::any_of(steps_, raises, &AppliedMask::mask));
    const double scale = std::max(std::abs(job_.scale), std::abs(job_.graph->query_scale));
    return largest < kLarge && !may_cancel && scale * largest_product < largest_safe();
  }

  void select(int64_t item, int64_t head) {
    const bool same_keys = item == item_ && head / group_ == head_ / group_;
    if (packs_ && (item != item_ || (head != head_ && has_masks_by_head())))
      unmasked_lengths_.assign(job_.out.rows(), kUnknown);
    item_ = item;
    head_ = head;
    if (same_keys) return;
    largest_key_.reset();
    key_ = matrix_at<T>(job_.key, item, head / group_).transposed();
    value_ = matrix_at<T>(job_.value, item, head / group_);
    if constexpr (kIsFloat) {
      if (!packs_) return;
      pack_panels(key_, job_.key.columns(), keys_, packed_keys_.mutable_data<float>());
      pack_panels(value_, keys_, job_.out.columns(), packed_values_.mutable_data<float>());
    }
  }

  MatrixView<T> queries_from(int64_t query) const {
    return matrix_at<T>(job_.query, item_, head_, query);
  }

  const T* row_of(const HeadMatrices& mask, int64_t query) const {
    return mask.tensor ? matrix_at<T>(mask, item_, head_, query).data : nullptr;
  }

  std::span<T> scores_of(int64_t row) {
    return std::span(scores_.mutable_data<T>() + row * stride_, span_);
  }

  std::span<T> sums_of(int64_t row) {
    return std::span(sums_.mutable_data<T>() + row * job_.out.columns(), job_.out.columns());
  }

  // The keys that anything but the mask's values lets a query see.
  int64_t keys_allowed(int64_t query) const {
    int64_t count = job_.mask.tensor ? std::min(keys_, job_.mask.columns()) : keys_;
    if (job_.causal_offset) count = std::min(count, query + *job_.causal_offset + 1);
    if (job_.key_counts != nullptr) count = std::clamp<int64_t>(job_.key_counts[item_], 0, count);
    return count;
  }

  // Later keys are hidden.
  int64_t keys_seen(int64_t query) const {
    const int64_t allowed = keys_allowed(query);
    if (job_.graph || !job_.mask.tensor) return allowed;
    return loops_.length_above(std::span(row_of(job_.mask, query), allowed), -kInfinity);
  }

  // Later keys are hidden, or have no weight and values that are finite.
  int64_t keys_that_matter(int64_t query) {
    const int64_t seen = keys_seen(query);
    // For a single block of queries, checking the keys would take as long as using them.
    if (!packs_ || (!job_.mask.tensor && steps_.empty())) return seen;
    int64_t& length = unmasked_lengths_[query];
    if (length == kUnknown) length = unmasked_length(whole_mask(query, seen));
    return length < seen && has_safe_scores(query) ? length : seen;
  }

  // Models mask a key with -inf or the lowest float. That one still has a weight if all have it.
  int64_t unmasked_length(std::span<const T> mask) const {
    constexpr T kMasked = std::numeric_limits<float>::lowest() / 2;
    const int64_t length = loops_.length_above(mask, kMasked);
    return length > 0 && mask[length - 1] > kMasked / 2 ? length : std::ssize(mask);
  }

  bool has_masks_by_head() const {
    const auto varies = [](const HeadMatrices& mask) {
      return mask.tensor && mask.layout.strides[1] != 0;
    };
    return varies(job_.mask) || std::ranges::any_of(steps_, varies, &AppliedMask::mask);
  }

  // What all masks together make of scores of zero. It borrows the memory of the scores.
  std::span<const T> whole_mask(int64_t query, int64_t length) {
    if (steps_.empty()) return std::span(row_of(job_.mask, query), length);
    if (steps_.size() == 1 && steps_[0].rule == MaskRule::kReplace && !job_.mask.tensor)
      return std::span(row_of(steps_[0].mask, query), length);
    const std::span<T> mask = scores_.mutable_elements<T>().first(length);
    std::ranges::fill(mask, 0);
    for (const AppliedMask& step : steps_)
      loops_.mask(mask, 1, step.rule, row_of(step.mask, query));
    if (job_.mask.tensor) loops_.mask(mask, 1, MaskRule::kAdd, row_of(job_.mask, query));
    return mask;
  }

  // Whether all values are finite, and no score of the query could stand up to a mask.
  bool has_safe_scores(int64_t query) {
    if (!largest_key_) {
      const bool has_finite_values =
          std::isfinite(loops_.largest_magnitude(packed_values_.elements<T>()));
      largest_key_ =
          has_finite_values ? loops_.largest_magnitude(packed_keys_.elements<T>()) : kInfinity;
    }
    const MatrixView<T> elements = queries_from(query);
    const int64_t size = job_.key.columns();
    if (elements.column_stride != 1) return false;
    const double largest_product =
        double{*largest_key_} * size * loops_.largest_magnitude(std::span(elements.data, size));
    return largest_product * std::max(std::abs(job_.scale), 1.0) + job_.softcap < largest_safe();
  }

  int64_t first_key_seen(int64_t query, int64_t seen) const {
    if (!job_.window || !job_.causal_offset || seen == 0) return 0;
    return std::clamp<int64_t>(query + *job_.causal_offset + 1 - *job_.window, 0, seen - 1);
  }

  // Of the keys that any of the queries sees.
  void score(MatrixView<T> queries, int64_t rows) {
    span_ = job_.scores ? keys_ : *std::max_element(&seen_[0], &seen_[0] + rows);
    if constexpr (kIsFloat) {
      // Whole panels are stored faster.
      stride_ = panel_count(span_) * kPanelWidth;
      if (!packs_ && rows <= kMostQueriesOfUnpackedKeys && queries.column_stride == 1 &&
          key_.row_stride == 1 && job_.key.columns() % kPanelWidth == 0)
        return score_keys({rows, span_, job_.key.columns(), queries, key_.transposed(), value_,
                           scores_.mutable_data<float>(), stride_});
      multiply_on_this_thread({.rows = rows,
                               .depth = job_.key.columns(),
                               .columns = packs_ ? stride_ : span_,
                               .left = queries,
                               .right = key_,
                               .packed_right = packs_ ? packed_keys_.data<float>() : nullptr,
                               .out = scores_.mutable_data<float>(),
                               .out_stride = stride_});
    } else {
      stride_ = span_;
      multiply_plain(rows, job_.key.columns(), span_, queries, key_, scores_.mutable_data<T>());
    }
  }

  // Turns a row of scores into weights, all but for a factor that it leaves in factors_.
  Exponentials<T> weigh(int64_t query, int64_t row, T scale, bool literally) {
    const std::span<T> scores = scores_of(row);
    const T* mask = row_of(job_.mask, query);
    if (literally) round(scores);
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
             {.factor = scale, .biases = mask});

    const int64_t seen = seen_[row];
    if (literally) {
      mask_literally(query, scores.first(seen), std::exchange(scale, 1));
      mask = nullptr;
    } else {
      for (const AppliedMask& step : steps_)
        loops_.mask(scores.first(seen), std::exchange(scale, 1), step.rule,
                    row_of(step.mask, query));
    }
    const int64_t first = first_key_seen(query, seen);
    std::ranges::fill(scores.first(first), 0);
    const Exponentials<T> exponentials =
        loops_.exponentiate(scores.subspan(first, seen - first), scale,
                            mask != nullptr ? mask + first : nullptr, scores.data() + first);
    const bool zeroed =
        keys_ == 0 || (job_.zeroed != ZeroedQueries::kNone && seen == 0) ||
        (job_.zeroed == ZeroedQueries::kThoseWithNaN && std::isnan(exponentials.sum));
    std::ranges::fill(scores.subspan(zeroed ? 0 : seen), 0);
    factors_[row] = zeroed ? 0 : 1 / (exponentials.sum + sink_weight(exponentials.largest));
    record(ScoreStage::kWeights, query, scores, {.factor = factors_[row]});
    return exponentials;
  }

  T sink_weight(T largest_score) const {
    if (job_.sinks == nullptr) return 0;
    return kExponentialLift * std::exp(job_.sinks[head_] - largest_score);
  }

  void mask_literally(int64_t query, std::span<T> scores, T scale) const {
    const auto apply = [&](MaskRule rule, const T* mask) {
      loops_.mask(scores, 1, rule, mask);
      round(scores);
    };
    loops_.apply(scores, {.factor = scale}, scores.data());
    round(scores);
    for (const AppliedMask& step : steps_) apply(step.rule, row_of(step.mask, query));
    if (!job_.mask.tensor) return;
    const T* mask = row_of(job_.mask, query);
    apply(MaskRule::kAdd, mask);
    if (job_.graph) return;
    for (size_t key = 0; key < scores.size(); ++key)
      if (mask[key] == -kInfinity) scores[key] = -kInfinity;
  }

  // As a node of the graph would round its result.
  void round(std::span<T> numbers) const {
    if (!rounds_) return;
    Tensor wide(kTypeOf<T>, {std::ssize(numbers)});
    std::ranges::copy(numbers, wide.mutable_data<T>());
    convert(converted(wide, job_.graph->type), wide);
    std::ranges::copy(wide.elements<T>(), numbers.begin());
  }

  void record(ScoreStage stage, int64_t query, std::span<const T> scores, const Affine<T>& affine) {
    if (!job_.scores || job_.stage != stage) return;
    const int64_t row = (item_ * job_.out.heads() + head_) * job_.out.rows() + query;
    T* to = job_.scores.mutable_data<T>() + row * keys_;
    loops_.apply(scores, affine, to);
    std::fill(to + scores.size(), to + keys_, -kInfinity);
  }

  void sum_values(int64_t rows) {
    const MatrixView<T> weights = {scores_.data<T>(), stride_};
    if constexpr (kIsFloat) {
      multiply_on_this_thread({.rows = rows,
                               .depth = span_,
                               .columns = job_.out.columns(),
                               .left = weights,
                               .right = value_,
                               .packed_right = packs_ ? packed_values_.data<float>() : nullptr,
                               .packed_depth = keys_,
                               .out = sums_.mutable_data<float>(),
                               .out_stride = job_.out.columns()});
    } else {
      multiply_plain(rows, span_, job_.out.columns(), weights, value_, sums_.mutable_data<T>());
    }
  }

  // Slowly, but without a look at the values that are hidden from this query.
  void sum_values_seen(int64_t query, int64_t row) {
    const std::span<const T> weights = scores_of(row);
    const std::span<T> sums = sums_of(row);
    const T* mask = row_of(job_.mask, query);
    std::ranges::fill(sums, 0);
    for (int64_t key = first_key_seen(query, seen_[row]); key < seen_[row]; ++key) {
      if (mask != nullptr && mask[key] == -kInfinity) continue;
      for (size_t i = 0; i < sums.size(); ++i) sums[i] += weights[key] * *value_.at(key, i);
    }
  }

  AttentionJob& job_;
  const std::span<const AppliedMask> steps_;
  const bool rounds_;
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
  std::optional<T> largest_key_;  // of this head, once needed; infinite if a value is not finite
  std::vector<int64_t> unmasked_lengths_;  // for each query, once needed
  // Of the block of queries at hand.
  std::array<int64_t, kQueriesAtOnce> seen_;
  std::array<T, kQueriesAtOnce> factors_;
  int64_t span_ = 0;    // the length of a row of scores
  int64_t stride_ = 0;  // between those rows
};

// With one query, the heads that share keys become the rows of one head, which reads them once.
void fold_groups_into_rows(AttentionJob& job) {
  const int64_t group = job.out.heads() / job.key.heads();
  if (job.out.rows() != 1 || job.window || job.sinks != nullptr ||
      (job.causal_offset && *job.causal_offset + 1 < job.key.rows()))
    return;
  const auto fold = [&](HeadMatrices& matrices) {
    if (!matrices.tensor) return;
    StridedShape& layout = matrices.layout;
    layout.sizes[1] = job.key.heads();
    layout.sizes[2] = group;
    layout.strides[2] = layout.strides[1];
    layout.strides[1] *= group;
  };
  for (HeadMatrices* matrices : {&job.query, &job.mask, &job.out}) fold(*matrices);
  if (job.graph)
    for (AppliedMask& step : job.graph->steps) fold(step.mask);
}

}  // namespace

void attend(AttentionJob job) {
  if (job.out.tensor.size() == 0 && (!job.scores || job.scores.size() == 0)) return;
  fold_groups_into_rows(job);
  const int64_t heads = job.out.heads();
  const int64_t blocks = divide_up(job.out.rows(), kQueriesAtOnce);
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
