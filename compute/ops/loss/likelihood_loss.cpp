// NegativeLogLikelihoodLoss, and SoftmaxCrossEntropyLoss, which is that after LogSoftmax.

#include "base/numbers.hpp"
#include "compute/ops/checks.hpp"
#include "compute/ops/composition.hpp"

namespace troupe::core {
namespace {

class LikelihoodLoss final : public Op {
 public:
  enum class Takes { kLogProbabilities, kScores };

  LikelihoodLoss(const Operation& operation, Takes takes)
      : reduction_(static_cast<Reduction>(operation.choice("reduction", {"mean", "sum", "none"}))) {
    if (operation.has("ignore_index")) ignored_ = operation.integer("ignore_index");
    if (takes == Takes::kScores)
      log_softmax_.emplace(Operation{"LogSoftmax", {{"axis", int64_t{1}}}});
  }

  Facts infer(InputFacts in) const override {
    const Fact& x = in[0];
    require_float(x, "the input");
    require_type(in[1], "the target", {kInt64, kInt32});
    require_type(in[2], "the weight", {x.type});
    SymbolicShape samples = in[1].shape;
    if (x.shape.has_rank()) {
      if (x.shape.rank() < 2) throw ModelError("the input {} has no axis of classes", x.shape);
      Dims dims = x.shape.dims();
      dims.erase(dims.begin() + 1);
      require_shape(in[1], "the target", dims);
      require_shape(in[2], "the weight", {x.shape[1]});
      samples = dims;
    }
    Facts facts = {{x.type, reduction_ == Reduction::kNone ? samples : SymbolicShape::scalar()}};
    if (log_softmax_) facts.push_back({x.type, x.shape});
    return facts;
  }

  void run(Inputs in, Outputs out) const override {
    if (!log_softmax_) return pick(in[0], in[1], in[2], out[0]);
    Tensor log_probabilities = out.size() > 1 ? out[1] : Tensor(in[0].type(), in[0].shape());
    compute_into(*log_softmax_, {in[0]}, log_probabilities);
    pick(log_probabilities, in[1], in[2], out[0]);
  }

 private:
  enum class Reduction { kMean, kSum, kNone };

  void pick(const Tensor& x, const Tensor& targets, const Tensor& weights, Tensor& loss) const {
    const int64_t classes = x.dim(1);
    const int64_t inner = x.shape().product(2, x.rank());
    double total = 0;
    double total_weight = 0;
    for (int64_t i = 0; i < targets.size(); ++i) {
      const int64_t target = integer_at(targets, i);
      double term = 0;
      if (target != ignored_) {
        if (target < 0 || target >= classes)
          throw InputError("target {} is out of range for {} classes", target, classes);
        const double weight = weights ? number_at(weights, target) : 1;
        term = -weight * number_at(x, (i / inner * classes + target) * inner + i % inner);
        total_weight += weight;
      }
      total += term;
      if (reduction_ == Reduction::kNone) set_number(loss, i, term);
    }
    if (reduction_ == Reduction::kSum) set_number(loss, 0, total);
    if (reduction_ == Reduction::kMean) set_number(loss, 0, total / total_weight);
  }

  Reduction reduction_;
  std::optional<int64_t> ignored_;
  std::optional<Kernel> log_softmax_;
};

}  // namespace

void add_likelihood_loss_ops(OpTable& table) {
  const OpSpec spec = {.since = 12, .inputs = {2, 3}, .traits = kWidens};
  table.add<LikelihoodLoss>("NegativeLogLikelihoodLoss", spec,
                            LikelihoodLoss::Takes::kLogProbabilities);
  table.add<LikelihoodLoss>("SoftmaxCrossEntropyLoss", spec, LikelihoodLoss::Takes::kScores);
}

}  // namespace troupe::core
