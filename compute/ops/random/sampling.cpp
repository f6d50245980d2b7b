#include <algorithm>
#include <cmath>

#include "base/numbers.hpp"
#include "base/type_dispatch.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"
#include "compute/ops/random/draws.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

constexpr double kCostOfDraw = 40;

std::optional<ElementType> requested_type(const Operation& operation) {
  if (!operation.has("dtype")) return std::nullopt;
  return element_type_numbered(operation.integer("dtype"));
}

// RandomNormal and RandomUniform, shaped by an attribute or like an input.
class RandomFill final : public Op {
 public:
  enum class Law { kNormal, kUniform };

  RandomFill(const Operation& operation, Law law)
      : law_(law), seed_(operation), type_(requested_type(operation)) {
    if (!operation.type.ends_with("Like")) shape_ = Shape(operation.integers("shape"));
    const bool normal = law == Law::kNormal;
    offset_ = operation.real(normal ? "mean" : "low", 0);
    spread_ = normal ? operation.real("scale", 1) : operation.real("high", 1) - offset_;
  }

  Facts infer(InputFacts in) const override {
    const Fact like = shape_ ? Fact{kFloat32, *shape_} : in[0];
    const Fact y = {type_.value_or(like.type), like.shape};
    require_float(y, "the output");
    return {y};
  }

  void run(Inputs, Outputs out) const override {
    const Draws draws = seed_.draws();
    with_float_type(out[0].type(), [&]<class T>() {
      T* y = out[0].mutable_data<T>();
      parallel_for(out[0].size(), kCostOfDraw, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i)
          y[i] = offset_ + spread_ * (law_ == Law::kNormal ? draws.normal(i) : draws.uniform(i));
      });
    });
  }

  double cost(InputFacts, std::span<const Fact> out) const override {
    return kCostOfDraw * estimated_elements(out[0]);
  }

 private:
  Law law_;
  Seed seed_;
  std::optional<ElementType> type_;
  std::optional<Shape> shape_;
  double offset_;
  double spread_;
};

class Bernoulli final : public Op {
 public:
  explicit Bernoulli(const Operation& operation)
      : seed_(operation), type_(requested_type(operation)) {}

  Facts infer(InputFacts in) const override {
    require_float(in[0], "the input");
    const ElementType type = type_.value_or(in[0].type);
    if (!is_float(type) && !is_integer(type) && type != kBool) refuse_type(type);
    return {{type, in[0].shape}};
  }

  void run(Inputs in, Outputs out) const override {
    const Draws draws = seed_.draws();
    parallel_for(in[0].size(), kCostOfDraw, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i)
        set_integer(out[0], i, draws.uniform(i) < number_at(in[0], i) ? 1 : 0);
    });
  }

 private:
  Seed seed_;
  std::optional<ElementType> type_;
};

// Turns unnormalised logarithms of probabilities into running sums of weights.
void accumulate_weights(std::span<double> row) {
  const double largest = *std::max_element(row.begin(), row.end());
  double sum = 0;
  for (double& entry : row) {
    sum += std::exp(entry - largest);
    entry = sum;
  }
  if (std::isnan(sum)) throw InputError("a row holds NaN, +inf, or nothing but -inf");
}

class Multinomial final : public Op {
 public:
  explicit Multinomial(const Operation& operation)
      : seed_(operation),
        type_(requested_type(operation).value_or(kInt32)),
        samples_(operation.integer("sample_size", 1)) {
    require_type({type_}, "dtype", {kInt32, kInt64});
  }

  Facts infer(InputFacts in) const override {
    require_float(in[0], "the input");
    const SymbolicShape sizes = shape_of_rank(in[0], "the input", 2);
    if (sizes[1].is(0)) throw ModelError("the input {} has no classes", in[0].shape);
    return {{type_, Dims{sizes[0], samples_}}};
  }

  void run(Inputs in, Outputs out) const override {
    const Draws draws = seed_.draws();
    const int64_t classes = in[0].dim(1);
    parallel_for(in[0].dim(0), kCostOfDraw * (classes + samples_), [&](int64_t begin, int64_t end) {
      Tensor scratch(kFloat64, {classes});
      const std::span<double> sums = scratch.mutable_elements<double>();
      for (int64_t row = begin; row < end; ++row) {
        with_float_type(in[0].type(), [&]<class T>() {
          std::copy_n(in[0].data<T>() + row * classes, classes, sums.begin());
        });
        accumulate_weights(sums);
        for (int64_t i = row * samples_; i < (row + 1) * samples_; ++i) {
          const double point = draws.uniform(i) * sums.back();
          const auto chosen = std::upper_bound(sums.begin(), sums.end() - 1, point);
          set_integer(out[0], i, chosen - sums.begin());
        }
      }
    });
  }

 private:
  Seed seed_;
  ElementType type_;
  int64_t samples_;
};

}  // namespace

void add_sampling_ops(OpTable& table) {
  const auto spec = [](int since, int inputs) {
    return OpSpec{since, {inputs, inputs}, kNeverFolded | kWidens, {}, Seed::kNote};
  };
  table.add<RandomFill>("RandomNormal", spec(1, 0), RandomFill::Law::kNormal);
  table.add<RandomFill>("RandomNormalLike", spec(1, 1), RandomFill::Law::kNormal);
  table.add<RandomFill>("RandomUniform", spec(1, 0), RandomFill::Law::kUniform);
  table.add<RandomFill>("RandomUniformLike", spec(1, 1), RandomFill::Law::kUniform);
  table.add<Bernoulli>("Bernoulli", spec(15, 1));
  table.add<Multinomial>("Multinomial", spec(7, 1));
}

}  // namespace troupe::core
