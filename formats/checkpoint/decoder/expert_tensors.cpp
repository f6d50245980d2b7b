#include "formats/checkpoint/decoder/expert_tensors.hpp"

#include "graph/derived_weights.hpp"

namespace troupe::core {
namespace {

using Axes = CheckpointWeights::Axes;

Tensor every_other(int64_t first, int64_t count) {
  Tensor indices(kInt64, {count});
  for (int64_t i = 0; i < count; ++i) indices.mutable_data<int64_t>()[i] = first + 2 * i;
  return indices;
}

class ExpertReader {
 public:
  ExpertReader(const StepWriter& writer, const ExpertsDescription& experts)
      : tensors_(writer.tensors()),
        count_(experts.count),
        size_(experts.size),
        width_(writer.decoder().width),
        is_interleaved_(experts.clipped_gate && !tensors_.is_gguf()) {}

  ExpertTensors read() const {
    if (tensors_.has(stack_names("gate_up"), "")) {
      const ExpertProjections both = stacked("gate_up", 2 * size_, width_);
      return {half_of(both, 0), half_of(both, 1), stacked("down", width_, size_)};
    }
    if (tensors_.is_gguf())
      return {stacked("gate", size_, width_), stacked("up", size_, width_),
              stacked("down", width_, size_)};
    return {separate("gate", "w1", size_, width_), separate("up", "w3", size_, width_),
            separate("down", "w2", width_, size_)};
  }

 private:
  static Names stack_names(const std::string& part) {
    return {"mlp.experts." + part + "_proj", "experts." + part + "_proj",
            "ffn_" + part + "_exps.weight"};
  }

  ExpertProjections stacked(const std::string& part, int64_t outputs, int64_t inputs) const {
    CheckpointWeights& weights = tensors_.weights();
    const Names biases = {"mlp.experts." + part + "_proj_bias", "ffn_" + part + "_exps.bias"};
    return {weights.matrices(tensors_.find(stack_names(part), ""), count_, outputs, inputs,
                             is_interleaved_ ? Axes::kInputsFirst : Axes::kOutputsFirst),
            tensors_.has(biases, "") ? weights.floats(tensors_.find(biases, ""), {count_, outputs})
                                     : nullptr};
  }

  ExpertProjections separate(const std::string& part, const std::string& mixtral_part,
                             int64_t outputs, int64_t inputs) const {
    ExpertProjections projections;
    for (int64_t expert = 0; expert < count_; ++expert)
      projections.matrices.push_back(
          tensors_.matrix({fmt::format("mlp.experts.{}.{}_proj", expert, part),
                           fmt::format("experts.{}.{}_proj", expert, part),
                           fmt::format("block_sparse_moe.experts.{}.{}", expert, mixtral_part)},
                          outputs, inputs));
    return projections;
  }

  ExpertProjections half_of(const ExpertProjections& both, int64_t half) const {
    const Tensor rows = is_interleaved_ ? every_other(half, size_) : Tensor();
    ExpertProjections projections;
    for (const Matrix& matrix : both.matrices)
      projections.matrices.push_back(rows ? matrix.rows(rows) : matrix.rows(half * size_, size_));
    if (both.biases)
      projections.biases = constant_operand(
          both.biases->name, rows ? gathered(both.biases->weight, 1, rows)
                                  : sliced(both.biases->weight, 1, half * size_, size_));
    return projections;
  }

  const DecoderTensors& tensors_;
  int64_t count_;
  int64_t size_;
  int64_t width_;
  // gpt-oss's safetensors alternate the outputs of the gate and of up, on their last axis.
  bool is_interleaved_;
};

}  // namespace

ExpertTensors expert_tensors(const StepWriter& writer, const ExpertsDescription& experts) {
  return ExpertReader(writer, experts).read();
}

}  // namespace troupe::core
