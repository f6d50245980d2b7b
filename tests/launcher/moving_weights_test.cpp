// What workers are sent: of a layer's experts and its rows, and after one of them is lost.

#include <atomic>
#include <random>

#include <gmock/gmock.h>

#include "base/numbers.hpp"
#include "formats/checkpoint/matrix.hpp"
#include "tests/launcher/test_cluster.hpp"
#include "tests/support/random_floats.hpp"

namespace troupe::core {
namespace {

using testing::ElementsAre;

constexpr int64_t kWidth = 128;
constexpr int64_t kMatrixBytes = kWidth * kWidth * sizeof(float);
constexpr int64_t kExpertCount = 12;

Tensor random_rows(int64_t rows, int64_t columns, std::mt19937& random) {
  return random_floats({rows, columns}, std::uniform_real_distribution<float>(-0.15, 0.15), random);
}

Operand random_matrix(std::mt19937& random) {
  return Matrix::of_floats("matrix", Weight::of(random_rows(kWidth, kWidth, random))).packed();
}

// Each row takes the two experts that it scores highest, and each of those has two matrices.
Program layer_of_experts() {
  const Dim rows = Dim::symbol("rows");
  Program program = {.inputs = {{"x", {kFloat32, Dims{rows, kWidth}}},
                                {"scores", {kFloat32, Dims{rows, kExpertCount}}}},
                     .outputs = {{"y", Fact::any()}}};
  FunctionBuilder builder(program, FunctionBuilder::reserve(program), "main");
  const Operand x = builder.define("x");
  const Operand scores = builder.define("scores");
  const Operands routing =
      builder.add_node({"route", Operation::own("ChooseExperts", {{"count", 2}}, 2)}, {scores});
  std::mt19937 random(0);
  const auto product = [&](const Operand& from, const Operand& weights) {
    Operands inputs = {from, routing[0], weights};
    for (int64_t expert = 0; expert < kExpertCount; ++expert)
      inputs.push_back(random_matrix(random));
    return builder.apply({"product"}, Operation::own("GroupedLinear", {{"columns", kWidth}}),
                         inputs);
  };
  const Operand hidden = builder.apply({"activate"}, {"Tanh"}, {product(x, nullptr)});
  builder.finish({x, scores}, {product(hidden, routing[1])});
  return program;
}

NamedValues rows_choosing(const std::vector<std::pair<int64_t, int64_t>>& choices) {
  std::mt19937 random(1);
  Tensor scores = Tensor::zeros(kFloat32, {std::ssize(choices), kExpertCount});
  for (float* row = scores.mutable_data<float>(); const auto& [first, second] : choices) {
    row[first] = 0.7;
    row[second] = 0.3;
    row += kExpertCount;
  }
  return {{"x", random_rows(std::ssize(choices), kWidth, random)}, {"scores", scores}};
}

std::vector<int64_t> figures_of(Launcher& launcher, int64_t WorkerReport::* figure) {
  std::vector<int64_t> figures;
  for (const WorkerReport& worker : launcher.report().workers) figures.push_back(worker.*figure);
  return figures;
}

std::vector<int64_t> matrices_received(Launcher& launcher) {
  std::vector<int64_t> counts = figures_of(launcher, &WorkerReport::weight_bytes_received);
  for (int64_t& count : counts) count /= kMatrixBytes;
  return counts;
}

// Measured speeds would decide the shares, and tests must not depend on those.
std::unique_ptr<Launcher> launch_on_equals(TestCluster& cluster, const Program& program,
                                           std::string_view placement) {
  cluster.network.rewrite = [](const std::string&, message::Message& message) {
    auto* surveyed = std::get_if<message::Surveyed>(&message.body);
    if (surveyed == nullptr) return;
    surveyed->profile = {.memory_bytes = surveyed->profile.memory_bytes};
    std::ranges::fill(surveyed->links, LinkProfile());
  };
  return cluster.launch(program, placement);
}

TEST(Experts, GiveTheBitsOfOneProcessInAnyBatch) {
  const Program program = layer_of_experts();
  const ScratchFolder cache;
  Launcher whole(std::make_shared<const Program>(program), {.cache = cache.path()});
  TestCluster cluster(3);
  const auto spread = launch_on_equals(cluster, program, "experts");
  std::mt19937 random(2);
  for (const int rows : {1, 0, 2, 7, 40}) {
    std::vector<std::pair<int64_t, int64_t>> choices(rows);
    for (auto& choice : choices) choice = {random() % kExpertCount, random() % kExpertCount};
    EXPECT_EQ(spread->run(rows_choosing(choices)), whole.run(rows_choosing(choices))) << rows;
  }
  EXPECT_THAT(matrices_received(*spread), ElementsAre(8, 8, 8));
}

TEST(Experts, ThatWereNotChosenGetNothingAndDoNothing) {
  TestCluster cluster(3);
  std::mutex mutex;
  std::map<std::string, std::vector<size_t>> tensors_for;  // the bytes of each
  cluster.network.on_send = [&](const std::string&, const std::string& to,
                                const message::Message& sent) {
    const auto* packets = std::get_if<message::Packets>(&sent.body);
    if (packets == nullptr) return;
    const std::scoped_lock lock(mutex);
    std::vector<size_t>& tensors = tensors_for[to];
    for (const Packet& packet : packets->packets)
      if (packet.value.is_tensor()) tensors.push_back(packet.value.tensor().byte_size());
  };
  const auto launcher = launch_on_equals(cluster, layer_of_experts(), "experts");
  launcher->run(rows_choosing({{0, 1}, {4, 7}, {2, 3}}));
  const std::vector<int64_t> kernels = figures_of(*launcher, &WorkerReport::kernels_run);

  // The router's worker is the one nearest to the launcher, and has experts 0 to 3. The first of
  // the others has 4 to 7.
  const size_t home = std::ranges::max_element(kernels) - kernels.begin();
  const size_t chosen = home == 0 ? 1 : 0;
  const size_t idle = home == 2 ? 1 : 2;
  EXPECT_GT(kernels[chosen], 0);
  EXPECT_EQ(kernels[idle], 0);
  const std::scoped_lock lock(mutex);
  EXPECT_FALSE(tensors_for.contains(cluster.addresses[idle]));
  // One row, and two numbers for each of its slots.
  EXPECT_THAT(tensors_for[cluster.addresses[chosen]],
              testing::UnorderedElementsAre(kWidth * sizeof(float), 16, 16));
}

TEST(LostWorker, HasItsExpertsDealtOutToTheRest) {
  for (const int lost : {0, 2}) {
    TestCluster cluster(3);
    const auto launcher = launch_on_equals(cluster, layer_of_experts(), "experts");
    const NamedValues inputs = rows_choosing({{0, 5}, {9, 11}, {3, 8}});
    const std::vector<Value> before = launcher->run(inputs);
    cluster.network.cut_off(cluster.addresses[lost]);
    EXPECT_EQ(launcher->run(inputs), before);
    std::vector<int64_t> want(3, 8 + 4);
    want[lost] = 0;
    EXPECT_EQ(matrices_received(*launcher), want);
  }
}

Program chain_of_products(int count) {
  Program program = {.inputs = {{"x", {kFloat32, Shape{64, kWidth}}}},
                     .outputs = {{"y", Fact::any()}}};
  FunctionBuilder builder(program, FunctionBuilder::reserve(program), "main");
  const Operand x = builder.define("x");
  Operand y = x;
  std::mt19937 random(0);
  for (int i = 0; i < count; ++i)
    y = builder.apply({fmt::format("product {}", i)},
                      Operation::own("Linear", {{"columns", kWidth}}), {y, random_matrix(random)});
  builder.finish({x}, {y});
  return program;
}

TEST(LostWorker, CostsOnlyItsOwnWeightsAndItsReturnNone) {
  constexpr int kProducts = 32;
  std::mt19937 random(3);
  const NamedValues inputs = {{"x", random_rows(64, kWidth, random)}};
  for (const char* placement : {"pipeline", "tensor"}) {
    SCOPED_TRACE(placement);
    TestCluster cluster(4);
    const auto launcher = launch_on_equals(cluster, chain_of_products(kProducts), placement);
    const std::vector<Value> answer = launcher->run(inputs);
    const auto received = [&] {
      return figures_of(*launcher, &WorkerReport::weight_bytes_received);
    };
    const std::vector<int64_t> before = received();

    cluster.network.cut_off("w1");
    EXPECT_EQ(launcher->run(inputs), answer);
    const std::vector<int64_t> after = received();
    EXPECT_GT(before[1], 0);
    EXPECT_EQ(after[0] + after[2] + after[3], before[0] + before[1] + before[2] + before[3]);
    EXPECT_EQ(after[3], before[3]);

    cluster.network.heal();
    EXPECT_TRUE(eventually([&] {
      launcher->recall_workers();
      EXPECT_EQ(launcher->run(inputs), answer);
      return launcher->report().workers[1].kernels_run > 0;
    }));
    EXPECT_EQ(received(), after);
  }
}

TEST(Auto, ShardsInsideMachinesAndPipelinesBetweenThem) {
  constexpr int kProducts = 32;
  constexpr LinkProfile kInside = {1e10, 1e-6};
  constexpr LinkProfile kBetween = {1e7, 5e-3};
  const auto machine_of = [](const std::string& worker) { return 1U + (worker.back() - '0') % 2; };
  TestCluster cluster(4);
  cluster.network.rewrite = [&](const std::string& from, message::Message& message) {
    auto* surveyed = std::get_if<message::Surveyed>(&message.body);
    if (surveyed == nullptr) return;
    // Half of that is in reserve, so two workers cannot hold the model.
    surveyed->profile = {.operations_per_second = 1e9,
                         .memory_bytes = 24 * kMatrixBytes,
                         .machine = machine_of(from)};
    for (size_t to = 0; to < surveyed->links.size(); ++to)
      surveyed->links[to] =
          machine_of(cluster.addresses[to]) == machine_of(from) ? kInside : kBetween;
  };
  std::atomic<int> inside = 0;
  std::atomic<int> between = 0;
  cluster.network.on_send = [&](const std::string& from, const std::string& to,
                                const message::Message& sent) {
    const auto* packets = std::get_if<message::Packets>(&sent.body);
    if (packets == nullptr || !from.starts_with('w') || !to.starts_with('w')) return;
    for (const Packet& packet : packets->packets)
      if (packet.value.is_tensor()) ++(machine_of(from) == machine_of(to) ? inside : between);
  };

  std::mt19937 random(4);
  const NamedValues inputs = {{"x", random_rows(64, kWidth, random)}};
  const Program program = chain_of_products(kProducts);
  const ScratchFolder cache;
  Launcher whole(std::make_shared<const Program>(program), {.cache = cache.path()});
  const auto launcher = cluster.launch(program, "auto");
  EXPECT_THAT(
      to_numbers(launcher->run(inputs)[0].tensor()),
      testing::Pointwise(testing::DoubleNear(1e-5), to_numbers(whole.run(inputs)[0].tensor())));
  // Every second product ends in an all-reduce, and one of those is between the machines.
  EXPECT_THAT(between.load(), testing::AllOf(testing::Ge(2), testing::Le(4)));
  EXPECT_GE(inside, kProducts - 4);
}

}  // namespace
}  // namespace troupe::core
