#include "formats/checkpoint/checkpoint_weights.hpp"

#include <numeric>

#include <gmock/gmock.h>

#include "compute/kernel.hpp"
#include "formats/checkpoint/gguf.hpp"
#include "formats/checkpoint/safetensors.hpp"
#include "tests/support/checkpoint_files.hpp"
#include "tests/support/files.hpp"
#include "tests/support/literals.hpp"
#include "tests/support/programs.hpp"
#include "tests/support/random_blocks.hpp"

namespace troupe::core {
namespace {

using Axes = CheckpointWeights::Axes;

// Reads the packed form, and expects the plain one to agree.
Tensor rows_in(const Matrix& matrix) {
  std::vector<int64_t> all(matrix.row_count());
  std::iota(all.begin(), all.end(), 0);
  const Kernel gather(Operation::own("GatherColumns", {{"columns", matrix.row_count()}}));
  const Operand packed = matrix.packed();
  const std::vector<Value> inputs = {tensor_of(*packed->weight), Tensor::list(all)};
  EXPECT_EQ(inputs[0].tensor().type(), packed->weight->type);
  EXPECT_EQ(inputs[0].tensor().shape(), packed->weight->shape);
  Tensor rows = gather.evaluate(inputs)[0].tensor();
  EXPECT_TRUE(rows == tensor_of(*matrix.floats()->weight));
  return rows;
}

TEST(CheckpointWeights, CutsReordersAndTransposesEachTypeOfFloat) {
  for (const std::string type : {"f32", "f16", "bf16"}) {
    const auto tensor = [&](const char* name, const char* rest) {
      return TensorToWrite::of(name, parse_value(type + rest).tensor());
    };
    const ScratchFolder folder;
    folder.write(
        "model.safetensors",
        safetensors_bytes({tensor("w", "[3,2]{1,2,3,4,5,6}"), tensor("norm", "[1,2]{7,8}"),
                           tensor("experts", "[2,1,2]{1,2,3,4}"), tensor("idle", "[]{0}")}));
    CheckpointWeights weights(read_safetensors(folder.path()));
    const Matrix w = weights.matrix("w", 3, 2);
    const Tensor order = Tensor::list<int64_t>({2, 0, 1});
    const std::pair<Matrix, const char*> cases[] = {
        {w, "f32[3,2]{1,2,3,4,5,6}"},
        {w.rows(1, 2), "f32[2,2]{3,4,5,6}"},
        {w.rows(order), "f32[3,2]{5,6,1,2,3,4}"},
        {w.rows(order).rows(0, 1), "f32[1,2]{5,6}"},
        {w.rows(order).transposed().rows(1, 1), "f32[1,3]{6,2,4}"},
        {weights.matrix("w", 2, 3, Axes::kInputsFirst), "f32[2,3]{1,3,5,2,4,6}"},
        {weights.matrices("experts", 2, 1, 2)[1], "f32[1,2]{3,4}"},
        {weights.matrices("experts", 2, 2, 1, Axes::kInputsFirst)[1], "f32[2,1]{3,4}"},
    };
    for (const auto& [matrix, want] : cases) EXPECT_EQ(show(Value(rows_in(matrix))), want) << type;
    EXPECT_EQ(show(Value(tensor_of(*weights.floats("norm", {2})->weight))), "f32[2]{7,8}");
    EXPECT_THAT(weights.unused(), testing::ElementsAre("idle"));
  }
}

TEST(CheckpointWeights, CutsReordersAndTransposesBlocks) {
  constexpr int64_t kDepth = 256;
  const auto apply = [](const char* operation, const std::vector<Value>& inputs) {
    return Kernel(parse_operation(operation)).evaluate(inputs)[0].tensor();
  };
  for (const BlockFormat& format : kBlockFormats) {
    if (format.name == kSafetensorsMxfp4) continue;
    SCOPED_TRACE(format.name);
    TensorToWrite experts = TensorToWrite::of("w", random_blocks(format, 6, kDepth));
    experts.type = format.name;
    experts.shape = {2, 3, kDepth};
    const ScratchFolder folder;
    CheckpointWeights weights(
        Gguf(folder.write("m.gguf", gguf_bytes(Json::object(), {experts}))).tensors());
    const Tensor all = tensor_of(*weights.floats("w", {2, 3, kDepth})->weight);
    const Tensor want = all.view(3 * kDepth, {3, kDepth});
    const Matrix second = weights.matrices("w", 2, 3, kDepth)[1];
    const Tensor order = Tensor::list<int64_t>({2, 0});
    EXPECT_TRUE(rows_in(second) == want);
    EXPECT_TRUE(rows_in(second.rows(order)) == apply("Gather", {want, order}));
    EXPECT_TRUE(rows_in(second.transposed()) == apply("Transpose", {want}));
  }
}

TEST(CheckpointWeights, ReadsMxfp4AsSafetensorsHaveIt) {
  std::string codes = "\x10\x32\x54\x76\x98\xBA\xDC\xFE";
  codes.resize(16);
  const ScratchFolder folder;
  folder.write("model.safetensors",
               safetensors_bytes({{"w_blocks", "U8", {2, 1, 1, 16}, codes + codes},
                                  {"w_scales", "U8", {2, 1, 1}, "\x7F\x81"}}));
  CheckpointWeights weights(read_safetensors(folder.path()), {{"quant_method", "mxfp4"}});
  ASSERT_TRUE(weights.has("w"));
  const std::vector<Matrix> experts = weights.matrices("w", 2, 1, 32, Axes::kInputsFirst);
  EXPECT_EQ(show(Value(rows_in(experts[0]).view(0, {17}))),
            "f32[17]{0,0.5,1,1.5,2,3,4,6,0,-0.5,-1,-1.5,-2,-3,-4,-6,0}");
  EXPECT_EQ(show(Value(rows_in(experts[1]).view(0, {4}))), "f32[4]{0,2,4,6}");
  EXPECT_THAT(weights.unused(), testing::IsEmpty());
}

TEST(CheckpointWeights, ScalesFloat8ByBlocksThatMayBeCutShort) {
  const auto tensor = [](const char* name, const char* text) {
    return TensorToWrite::of(name, parse_value(text).tensor());
  };
  const ScratchFolder folder;
  folder.write("model.safetensors",
               safetensors_bytes({{"w", "F8_E4M3", {2, 3, 6}, std::string(36, '\x40')},
                                  tensor("w_scale_inv", "f32[2,2,2]{9,9,9,9,1,2,3,4}")}));
  CheckpointWeights weights(read_safetensors(folder.path()),
                            {{"quant_method", "fp8"}, {"weight_block_size", {2, 4}}});
  const Matrix second = weights.matrices("w", 2, 3, 6)[1];
  EXPECT_EQ(show(Value(rows_in(second))), "f32[3,6]{2,2,2,2,4,4,2,2,2,2,4,4,6,6,6,6,8,8}");
  EXPECT_EQ(show(Value(rows_in(second.rows(1, 2)))), "f32[2,6]{2,2,2,2,4,4,6,6,6,6,8,8}");
}

TEST(CheckpointWeights, RefusesOtherWaysToQuantise) {
  const std::pair<Json, const char*> cases[] = {
      {{{"quant_method", "gptq"}}, "the quant_method \"gptq\" is not supported"},
      {{{"quant_method", "fp8"}}, "weight_block_size of two sizes, not null"},
  };
  for (const auto& entry : cases)
    EXPECT_THAT(
        outcome_of([&] { return std::to_string(CheckpointWeights({}, entry.first).has("")); }),
        testing::HasSubstr(entry.second));
}

TEST(CheckpointWeights, RefusesATensorByName) {
  const ScratchFolder folder;
  folder.write("model.safetensors",
               safetensors_bytes({TensorToWrite::of("w", Tensor::zeros(kFloat32, {3, 2})),
                                  {"codes", "I32", {2, 3}, std::string(24, '\0')}}));
  CheckpointWeights weights(read_safetensors(folder.path()));
  const std::pair<const char*, const char*> cases[] = {
      {"w", "tensor \"w\" has the shape [3,2], but the model's settings call for [2,3]"},
      {"codes", "tensor \"codes\" is of type I32, which is not supported"},
      {"absent", "the checkpoint has no tensor \"absent\""},
  };
  for (const auto& entry : cases)
    EXPECT_THAT(outcome_of([&] { return weights.matrix(entry.first, 2, 3).packed()->name; }),
                testing::HasSubstr(entry.second));
}

}  // namespace
}  // namespace troupe::core
