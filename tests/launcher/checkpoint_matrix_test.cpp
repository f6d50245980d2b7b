// What workers are sent of a checkpoint's matrices, and what they keep.

#include <cmath>

#include <gmock/gmock.h>

#include "base/numbers.hpp"
#include "formats/checkpoint/checkpoint_weights.hpp"
#include "formats/checkpoint/gguf.hpp"
#include "formats/checkpoint/safetensors.hpp"
#include "tests/launcher/test_cluster.hpp"
#include "tests/support/checkpoint_files.hpp"
#include "tests/support/random_blocks.hpp"

namespace troupe::core {
namespace {

using namespace std::string_literals;

constexpr int64_t kSide = 1024;

// Two square matrices, "up" and "down", in a file of the type's kind.
CheckpointWeights two_matrices(const ScratchFolder& folder, std::string_view type) {
  std::vector<TensorToWrite> tensors;
  // One is longer than it need be, and so gets other random numbers.
  for (const auto& [name, rows] : {std::pair("up"s, kSide + 128), std::pair("down"s, kSide)}) {
    if (type == "F8_E4M3") {
      Tensor scales(kFloat32, {rows / 128, kSide / 128});
      for (int64_t i = 0; i < scales.size(); ++i) set_number(scales, i, 1e-4 * (1 + i % 7));
      tensors.push_back(TensorToWrite::of(name, random_float8s({rows, kSide})));
      tensors.push_back(TensorToWrite::of(name + "_scale_inv", scales));
    } else if (type == kSafetensorsMxfp4) {
      tensors.push_back(TensorToWrite::of(name + "_blocks", random_bytes({rows, kSide / 32, 16})));
      tensors.push_back(TensorToWrite::of(name + "_scales", random_exponents({rows, kSide / 32})));
    } else {
      const Tensor blocks = random_blocks(*BlockFormat::named(type), rows, kSide);
      tensors.push_back(
          {name, std::string(type), {rows, kSide}, TensorToWrite::of("", blocks).bytes});
    }
  }
  if (tensors.size() == 2)
    return CheckpointWeights(
        Gguf(folder.write("m.gguf", gguf_bytes(Json::object(), tensors))).tensors());
  return CheckpointWeights(
      read_safetensors(folder.write("m.safetensors", safetensors_bytes(tensors))),
      {{"quant_method", "fp8"}, {"weight_block_size", {128, 128}}});
}

// Sharding cuts the first product by columns, and the second by rows.
Program two_products(CheckpointWeights weights) {
  Tensor swapped_pairs(kInt64, {kSide});
  for (int64_t i = 0; i < kSide; ++i) set_integer(swapped_pairs, i, i ^ 1);
  const Matrix up = weights.matrix("up", kSide + 128, kSide).rows(100, kSide).rows(swapped_pairs);
  const Matrix down = weights.matrix("down", kSide, kSide);

  Program program = {.inputs = {{"x", {kFloat32, Shape{2, kSide}}}},
                     .outputs = {{"y", Fact::any()}}};
  FunctionBuilder builder(program, FunctionBuilder::reserve(program), "main");
  const Operation linear = Operation::own("Linear", {{"columns", kSide}});
  const Operand x = builder.define("x");
  const Operand hidden = builder.apply({"up"}, linear, {x, up.packed()});
  builder.finish({x}, {builder.apply({"down"}, linear, {hidden, down.packed()})});
  return program;
}

std::vector<double> answer_of(Launcher& launcher) {
  Tensor x(kFloat32, {2, kSide});
  for (int64_t i = 0; i < x.size(); ++i) set_number(x, i, std::sin(i));
  return to_numbers(launcher.run({{"x", x}})[0].tensor());
}

TEST(CheckpointMatrices, AreShardedAndEachWorkerIsSentOnlyItsPart) {
  const std::pair<std::string_view, double> cases[] = {
      {"Q4_0", 18 / 32.0}, {"Q6_K", 210 / 256.0}, {kSafetensorsMxfp4, 17 / 32.0}, {"F8_E4M3", 1}};
  for (const auto& [type, bytes_each] : cases) {
    SCOPED_TRACE(type);
    const ScratchFolder folder;
    const Program program = two_products(two_matrices(folder, type));
    Launcher whole(std::make_shared<const Program>(program), {.cache = folder.path()});
    const std::vector<double> want = answer_of(whole);
    TestCluster cluster(2);
    const auto sharded = cluster.launch(program, "tensor");
    EXPECT_THAT(answer_of(*sharded),
                testing::Pointwise(testing::DoubleNear(1e-5 * std::ranges::max(want)), want));
    // The parts follow the workers' measured speeds.
    const std::vector<WorkerReport> workers = sharded->report().workers;
    const double both = 2 * kSide * kSide * bytes_each;
    EXPECT_NEAR(workers[0].weight_bytes_received + workers[1].weight_bytes_received, both,
                0.05 * both);
    for (const WorkerReport& worker : workers) EXPECT_GT(worker.weight_bytes_received, 0);
  }
}

TEST(CheckpointMatrices, AreNotSentToAWorkerThatHasTheirPackedForm) {
  const ScratchFolder folder;
  const Program program = two_products(two_matrices(folder, "Q4_K"));
  TestCluster cluster(1);
  std::vector<double> first;
  const auto bytes_for_a_start = [&] {
    auto launcher = cluster.launch(program, "pipeline");
    const std::vector<double> answer = answer_of(*launcher);
    if (first.empty()) first = answer;
    EXPECT_EQ(answer, first);
    const int64_t bytes = launcher->report().workers[0].weight_bytes_received;
    launcher.reset();
    EXPECT_TRUE(eventually([&] { return cluster.workers[0].deployment_count() == 0; }));
    return bytes;
  };

  EXPECT_GT(bytes_for_a_start(), kSide * kSide);
  int removed = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator(cluster.cache_of("w0")))
    if (file.path().extension().string().starts_with(".weight"))
      removed += std::filesystem::remove(file);
  EXPECT_GT(removed, 0);
  EXPECT_EQ(bytes_for_a_start(), 0);
}

}  // namespace
}  // namespace troupe::core
