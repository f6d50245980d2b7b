// What programs cost: messages, copies and memory, all counted.

#include <gmock/gmock.h>

#include "base/memory.hpp"
#include "tests/actors/simulation.hpp"
#include "tests/support/literals.hpp"
#include "tests/support/programs.hpp"

namespace troupe::core {
namespace {

Value count_of(int64_t count) {
  return Tensor::scalar(count);
}

Value floats(const Shape& shape) {
  return Tensor::zeros(kFloat32, shape);
}

// A pipeline puts one half of the body on each worker. `big` and `table` serve the second only.
constexpr std::string_view kTwoHalves = R"(
  g (int64 n, float[64,64] x, float[64,64] big, float[64,64] table) => (y, z) {
    y, z = Loop (n, "", x, big) <body = b (i, c, u, v) => (c, u2, v2) {
      u1 = MatMul (u, u)
      u2 = MatMul (u1, u)
      mean = ReduceMean <keepdims = 0> (u2)
      v1 = MatMul (v, table)
      moved = Add (v1, mean)
      v2 = MatMul (moved, table) }> })";

std::vector<Value> two_halves_inputs(int64_t trips) {
  return {count_of(trips), floats({64, 64}), floats({64, 64}), floats({64, 64})};
}

TEST(Bounds, ALoopOverTwoWorkersKeepsItsStateThereAndTheLauncherOut) {
  Simulation few(program_of(kTwoHalves), {2, "pipeline"});
  Simulation many(program_of(kTwoHalves), {2, "pipeline"});
  few.run(two_halves_inputs(10));
  many.run(two_halves_inputs(110));
  EXPECT_EQ(many.packets_to_launcher, few.packets_to_launcher);
  EXPECT_EQ((many.bytes_between_workers - few.bytes_between_workers) / 100, sizeof(float));
}

TEST(Bounds, IterationsOverlapWithinTheWindow) {
  Simulation simulation(program_of(kTwoHalves), {2, "pipeline"});
  int64_t latest_on_first = 0;
  int64_t widest_lead = 0;
  simulation.on_send = [&](const Packet& packet) {
    if (packet.to.unit == kLauncherUnit || !packet.value.is_tensor() ||
        packet.value.tensor().rank() != 2)
      return;
    if (simulation.wiring().worker_of(packet.to.unit) == 0)
      latest_on_first = std::max(latest_on_first, packet.tag.iteration);
    else if (packet.tag.iteration > 0)
      widest_lead = std::max(widest_lead, latest_on_first - packet.tag.iteration);
  };
  simulation.run(two_halves_inputs(200));
  EXPECT_GE(widest_lead, 2);
  EXPECT_LE(widest_lead, kLoopWindow + 1);
}

TEST(Bounds, TailCallsBetweenWorkersNeedConstantMemory) {
  for (uint64_t seed = 1; seed <= 3; ++seed) {
    Simulation simulation(sample_program("even_odd"),
                          {3, fmt::format("random:{}", seed), false, seed});
    EXPECT_EQ(simulation.run({count_of(3001)}), "bool[]{0}");
    EXPECT_LT(simulation.most_in_flight, 20 * kLoopWindow);
  }
}

TEST(Bounds, TheForkBudgetKeepsARecursionFromSpreadingBreadthFirst) {
  // Over 3,000 calls, of which breadth-first order would have a third open at once.
  Simulation simulation(sample_program("fibonacci"), {3, "random:2"});
  ASSERT_GT(simulation.wiring().sites.size(), 2);
  EXPECT_EQ(simulation.run({count_of(16)}), "i64[]{987}");
  EXPECT_LT(simulation.most_in_flight, 30 * kForkBudget);
}

TEST(Bounds, AMillionLocalTailCallsUseTheMemoryOfAThousand) {
  Simulation simulation(sample_program("even_odd"), {1, "auto"});
  const int64_t limit = memory_limit();
  // Frames count as live, so with this room a thousand of them could not pile up.
  set_memory_limit(live_bytes() + (16 << 10));
  EXPECT_EQ(simulation.run({count_of(1'000'001)}), "bool[]{0}");
  EXPECT_THAT(Simulation(sample_program("deep_sum"), {1, "auto"}).run({count_of(1000)}),
              testing::HasSubstr("memory limit"));
  set_memory_limit(limit);
}

TEST(Bounds, EndlessRecursionMeetsTheDepthLimit) {
  const Program endless = program_of(R"(g (float x) => (y) { y = local.F (x) }
    function F (x) => (y) { r = local.F (x)
                            y = Neg (r) })");
  const int64_t baseline = live_bytes();
  EXPECT_THAT(Simulation(endless, {1, "auto"}).run(values_of({"f32[]{1}"})),
              testing::HasSubstr("nested more than 1048576 deep"));
  EXPECT_EQ(Simulation(sample_program("deep_sum"), {1, "auto"}).run({count_of(1'000'000)}),
            "i64[]{500000500000}");
  EXPECT_EQ(live_bytes(), baseline);
}

TEST(Bounds, ExitsMoveBuffers) {
  constexpr int64_t kElements = 64 << 20;
  const Program program = program_of(R"(
    g (int64 depth, int64[1] size) => (y) { y = local.F (depth, size) }
    function F (n, size) => (y) {
      one = Constant <value = int64 {1}> ()
      last = Less (n, one)
      y = If (last) <then_branch = t () => (made) { made = ConstantOfShape (size) },
                     else_branch = e () => (same) { fewer = Sub (n, one)
                                                    inner = local.F (fewer, size)
                                                    same = Reshape (inner, size) }> })");
  const int64_t limit = memory_limit();
  set_memory_limit(live_bytes() + kElements * sizeof(float) * 3 / 2);
  for (const Scatter& scatter : {Scatter{1, "auto", false}, Scatter{3, "random:1", false}}) {
    Simulation simulation(program, scatter);
    const RequestId request = simulation.submit({count_of(10), Tensor::list<int64_t>({kElements})});
    simulation.settle();
    EXPECT_EQ(to_string(simulation.outputs(request)[0]), fmt::format("float32[{}]", kElements));
  }
  set_memory_limit(limit);
}

TEST(Bounds, NothingThatIsSharedIsWrittenInPlace) {
  const Program program = program_of(R"(
    g (int64 n, float[16] x) => (same, weight, twice, again, changed)
      <float[16] k = {1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1}> {
      same, weight, twice, again = local.F (x, k)
      changed = Loop (n, "", twice) <body = b (i, c, v) => (c, w) { w = Neg (v) }> }
    function F (x, k) => (a, b, c, d) {
      a = Identity (x)
      b = Identity (k)
      c = Add (x, k)
      d = Identity (c) })");
  const auto all = [](float value) { return Value(Tensor::list(std::vector<float>(16, value))); };
  for (const Scatter& scatter :
       {Scatter{1, "auto", false}, Scatter{1, "auto"}, Scatter{3, "random:3", false}}) {
    Simulation simulation(program, scatter);
    const RequestId first = simulation.submit({count_of(3), all(2)});
    simulation.settle();
    simulation.run({count_of(1), all(7)});
    EXPECT_EQ(simulation.outputs(first), (std::vector{all(2), all(1), all(3), all(3), all(-3)}));
  }
}

TEST(Bounds, AGrowingTensorKeepsRoomToGrow) {
  const Program program = program_of(R"(g (int64 n, float[16] x) => (y) {
    y = Loop (n, "", x) <body = b (i, c, v) => (c, w) {
      item = Softmax (x)
      w = Concat <axis = 0> (v, item) }> })");
  Simulation simulation(program, {2, "pipeline"});
  const void* last = nullptr;
  int moves = 0;
  simulation.on_send = [&](const Packet& packet) {
    const Tensor& tensor = packet.value.tensor();
    if (tensor && tensor.size() > 16)
      moves += static_cast<int>(std::exchange(last, tensor.data()) != tensor.data());
  };
  const RequestId request = simulation.submit({count_of(1000), floats({16})});
  simulation.settle();
  EXPECT_EQ(simulation.outputs(request)[0].tensor().size(), 16 * 1001);
  EXPECT_GT(moves, 0);
  EXPECT_LT(moves, 30);
}

TEST(Bounds, ACancelledRequestLeavesNothing) {
  for (const Scatter& scatter :
       {Scatter{1, "auto"}, Scatter{2, "pipeline"}, Scatter{3, "random:4"}}) {
    Simulation simulation(program_of(kTwoHalves), scatter);
    simulation.run(two_halves_inputs(2));
    const int64_t baseline = live_bytes();
    const RequestId endless = simulation.submit(two_halves_inputs(INT64_MAX));
    simulation.settle(100);
    EXPECT_GT(live_bytes(), baseline);
    simulation.cancel(endless);
    simulation.settle();
    EXPECT_EQ(simulation.pending(), 0);
    EXPECT_EQ(live_bytes(), baseline);
  }
}

}  // namespace
}  // namespace troupe::core
