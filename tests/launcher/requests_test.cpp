#include <cmath>
#include <future>

#include <gmock/gmock.h>

#include "compute/kernel.hpp"
#include "formats/onnx/lower.hpp"
#include "placement/control.hpp"
#include "tests/launcher/test_cluster.hpp"
#include "tests/support/backend_case.hpp"
#include "tests/support/literals.hpp"
#include "tests/support/programs.hpp"

namespace troupe::core {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr std::string_view kSumOfItems = R"(g (int64 n, float[k,64] x) => (y) {
  zero = ReduceMin <keepdims = 0> (x)
  y = Loop (n, "", zero) <body = b (i, c, sum) => (c, more) {
    rows = Mul (x, sum)
    row = Gather (rows, i)
    item = ReduceMax <keepdims = 0> (row)
    more = Add (sum, item) }> })";

NamedValues rows(int64_t trips, int64_t count) {
  return {{"n", Tensor::scalar(trips)}, {"x", Tensor::zeros(kFloat32, {count, 64})}};
}

TEST(Requests, OneThatWasSubmittedFailsWhenItsPlanGoes) {
  constexpr std::string_view kEndless = R"(g (int64 n, float x) => (y) {
    y = Loop (n, "", x) <body = b (i, c, a) => (c, next) { next = Neg (a) }> })";
  TestCluster cluster(1);
  auto launcher = cluster.launch(program_of(kEndless), "pipeline");
  bool has_failed = false;
  launcher->prepare()->submit(
      0, {Tensor::scalar(INT64_MAX), Tensor::scalar(1.0F)}, {},
      [&](const Outcome& outcome) { has_failed = std::holds_alternative<Error>(outcome); });
  launcher.reset();
  EXPECT_TRUE(has_failed);
}

TEST(Requests, AHundredAtOnceEqualSerialRuns) {
  TestCluster cluster(3);
  const auto launcher = cluster.launch(sample_program("deep_sum"), "random:1");
  const auto sum_to = [&](int64_t n) { return show(launcher->run({{"n", Tensor::scalar(n)}})); };
  std::vector<std::future<std::string>> answers(100);
  for (int64_t n = 1; n <= 100; ++n) answers[n - 1] = std::async(std::launch::async, sum_to, n);
  for (int64_t n = 1; n <= 100; ++n) {
    EXPECT_EQ(answers[n - 1].get(), fmt::format("i64[]{{{}}}", n * (n + 1) / 2));
    EXPECT_EQ(sum_to(n), fmt::format("i64[]{{{}}}", n * (n + 1) / 2));
  }
}

TEST(Requests, ALossWakesEveryCallerThatWaitsForRoom) {
  struct Unanswering final : Deployment {
    void send(WorkerId, std::vector<Packet>, Help) override { ++started; }
    void taken(WorkerId, RequestId, int64_t) override {}
    void cancel(const LiveRequests&) override {}
    std::atomic<size_t> started = 0;
  } deployment;
  const Program program = program_of("g (float x) => (y) { y = Neg (x) }");
  Recorder recorder;
  Requests requests(wire(plan_for_one_worker(analyse(program, {}).program)), recorder);
  std::stop_source stop;
  const RequestOptions options{.stop = stop.get_token()};
  std::atomic<size_t> begun = 0;
  std::atomic<size_t> told = 0;
  std::vector<std::jthread> callers(3 * Requests::kMostInFlight);
  for (std::jthread& thread : callers)
    thread = std::jthread([&] {
      RequestState state(options);
      ++begun;
      const auto run = [&] {
        return show(requests.run(deployment, {Tensor::scalar(1.0F)}, state));
      };
      if (outcome_of(run) == "lost") ++told;
    });
  EXPECT_TRUE(eventually(
      [&] { return begun == callers.size() && deployment.started == Requests::kMostInFlight; }));
  requests.on_broken(ClusterError("lost"));
  EXPECT_TRUE(eventually([&] { return told == callers.size(); })) << told;
  stop.request_stop();
}

TEST(Requests, AStopEndsAStepThatTheCallerIsComputing) {
  struct Computing final : Deployment {
    void send(WorkerId, std::vector<Packet>, Help help) override {
      EXPECT_EQ(help, Help::kEverything);
      stop.request_stop();
    }
    void taken(WorkerId, RequestId, int64_t) override {}
    void cancel(const LiveRequests& requests) override { is_cancelled = requests.is_over(1); }
    std::stop_source stop;
    bool is_cancelled = false;
  } deployment;
  const Program program = program_of("g (float x) => (y) { y = Neg (x) }");
  Recorder recorder;
  Requests requests(wire(plan_for_one_worker(analyse(program, {}).program)), recorder);
  std::optional<Outcome> outcome;
  requests.submit(deployment, {Tensor::scalar(1.0F)}, deployment.stop.get_token(),
                  [&](Outcome ended) { outcome = std::move(ended); });
  EXPECT_TRUE(deployment.is_cancelled);
  EXPECT_TRUE(outcome && std::holds_alternative<Error>(*outcome));
  EXPECT_TRUE(requests.broken());
}

TEST(Requests, TheLaunchersMessagesDoNotGrowWithTheTrips) {
  TestCluster cluster(2);
  const auto launcher = cluster.launch(program_of(kSumOfItems), "pipeline");
  launcher->prepare(rows(1, 500));
  const int64_t before = launcher->report().messages_received;
  launcher->run(rows(500, 500));
  const LaunchReport report = launcher->report();
  // The two reports, the result, and "done".
  EXPECT_LE(report.messages_received - before, 6);
  for (const WorkerReport& worker : report.workers) EXPECT_GT(worker.kernels_run, 400);
}

TEST(Requests, EveryEndLeavesTheWorkersAsTheyWere) {
  TestCluster cluster(3);
  const auto launcher = cluster.launch(program_of(kSumOfItems), "random:1");
  const auto outcome = [&](NamedValues inputs, const RequestOptions& options = {}) {
    return outcome_of([&] { return show(launcher->run(std::move(inputs), options)); });
  };
  launcher->prepare(rows(1, 1));
  const int64_t baseline = launcher->report().workers[0].live_bytes;
  const auto is_at_rest = [&] {
    return std::ranges::all_of(launcher->report().workers, [&](const WorkerReport& worker) {
      // Reports themselves are in flight in this one process.
      return worker.pending_activations == 0 && worker.live_bytes < baseline + 4096;
    });
  };

  EXPECT_EQ(outcome(rows(20, 100)), "f32[]{0}");
  EXPECT_TRUE(eventually(is_at_rest));
  EXPECT_THAT(outcome(rows(101, 100)), AllOf(HasSubstr("node \"row\" (Gather)"),
                                             HasSubstr("loop \"y\", step 100, on worker w")));
  EXPECT_TRUE(eventually(is_at_rest));
  EXPECT_THAT(outcome(rows(50'000, 50'000), {.timeout = std::chrono::milliseconds(30)}),
              HasSubstr("timed out"));
  EXPECT_TRUE(eventually(is_at_rest));
  EXPECT_EQ(outcome(rows(20, 100)), "f32[]{0}");
}

TEST(Requests, ARepeatedOneInfersNothingAndLaunchesNoShapeKernel) {
  for (const char* name : {"llama_legacy", "llama_dynamo"}) {
    const BackendCase llama =
        load_backend_case(fmt::format("{}/models/{}", TROUPE_TEST_DATA, name));
    const auto program = std::make_shared<const Program>(onnx::lower(llama.model));
    // Each exported node that does more than arithmetic on sizes, or a change of shape.
    const Analysis plain = analyse(*program, {.rewrites = false});
    const Function& graph = plain.program.functions.at(0);
    const auto real_work = std::ranges::count_if(graph.nodes, [&](const Node& node) {
      return graph.fact(node.outputs[0]).symbolic_elements.empty() &&
             !Kernel(node.operation).has(kView);
    });
    for (const bool rewrites : {false, true}) {
      const ScratchFolder cache;
      Launcher launcher(program, {.rewrites = rewrites, .cache = cache.path()});
      const NamedValues inputs = named(*program, llama.data_sets[1].inputs);
      launcher.run(inputs);
      const WorkerReport first = launcher.report().workers[0];
      EXPECT_EQ(difference(launcher.run(inputs), llama.data_sets[1].outputs, llama.tolerance),
                std::nullopt);
      const WorkerReport second = launcher.report().workers[0];
      EXPECT_GT(first.inference_calls, 0);
      EXPECT_EQ(second.inference_calls, first.inference_calls);
      EXPECT_LE(second.kernels_run - first.kernels_run, real_work);
    }
  }
}

TEST(Requests, ArithmeticOnSizesLaunchesNothingTheSecondTime) {
  const ScratchFolder cache;
  const auto program = std::make_shared<const Program>(program_of(R"(g (float[] x) => (y) {
    s = Shape (x)
    count = ReduceProd (s)
    flat = Reshape (x, count)
    y = Softmax (flat) })"));
  Launcher launcher(program, {.cache = cache.path()});
  const auto kernels_for = [&](const Shape& shape) {
    const int64_t before = launcher.report().workers[0].kernels_run;
    EXPECT_EQ(launcher.run({{"x", Tensor::zeros(kFloat32, shape)}})[0].tensor().shape(),
              Shape{shape.element_count()});
    return launcher.report().workers[0].kernels_run - before;
  };
  kernels_for({2, 3});
  kernels_for({5});
  EXPECT_EQ(kernels_for({2, 3}), 1);
}

TEST(Requests, WorkersServeSeveralLaunchersAndSendNoWeightTwice) {
  const BackendCase bert = load_backend_case(TROUPE_TEST_DATA "/models/bert_dynamo");
  const Program program = onnx::lower(bert.model);
  TestCluster cluster(2);
  const auto first = cluster.launch(program, "random:1");
  const auto second = cluster.launch(program, "random:1");
  for (Launcher* launcher : {first.get(), second.get(), first.get()})
    EXPECT_EQ(difference(launcher->run(named(program, bert.data_sets[0].inputs)),
                         bert.data_sets[0].outputs, bert.tolerance),
              std::nullopt);
  for (const WorkerReport& worker : first->report().workers)
    EXPECT_GT(worker.weight_bytes_received, 0);
  for (const WorkerReport& worker : second->report().workers)
    EXPECT_EQ(worker.weight_bytes_received, 0);
}

TEST(RequestState, TakesAnyNumberAsItsTimeout) {
  const std::pair<double, std::string> cases[] = {
      {1e3, "waits"},       {INFINITY, "waits"},     {0, "gives up"},
      {-1e300, "gives up"}, {-INFINITY, "gives up"}, {NAN, "the timeout is not a number"},
  };
  for (const auto& [seconds, want] : cases) {
    const RequestOptions options = {.timeout = std::chrono::duration<double>(seconds)};
    const auto state = [&]() -> std::string {
      return RequestState(options).has_given_up() ? "gives up" : "waits";
    };
    EXPECT_EQ(outcome_of(state), want) << seconds;
  }
}

TEST(Inputs, AreCheckedAgainstWhatTheModelDeclares) {
  const ScratchFolder cache;
  Launcher launcher(std::make_shared<const Program>(program_of(R"(
      g (float[n,2] left, float[n,2] right, float[1] bias = {10}) => (y, size) {
        sum = Add (left, right)
        y = Add (sum, bias)
        size = Shape (sum) })")),
                    {.cache = cache.path()});
  const Value one = parse_value("f32[1,2]{1,2}");
  const Value two = parse_value("f32[2,2]{1,2,3,4}");
  const std::pair<NamedValues, std::string> cases[] = {
      {{{"left", one}, {"right", one}}, "f32[1,2]{12,14} i64[2]{1,2}"},
      {{{"left", one}, {"right", one}, {"bias", parse_value("f32[1]{0}")}}, "f32[1,2]{2,4}"},
      // The file says that both have n rows, but the model works where they do not.
      {{{"left", one}, {"right", two}}, "f32[2,2]{12,14,14,16} i64[2]{2,2}"},
      {{{"left", one}}, "missing input \"right\" (float32[n,2])"},
      {{{"left", one}, {"rihgt", one}},
       "no input \"rihgt\"\n  hint: the nearest name is \"right\""},
      {{{"left", one}, {"right", parse_value("i64[1,2]{1,2}")}},
       "must be float32[n,2], but is int64[1,2]"},
      {{{"left", one}, {"right", parse_value("f32[2]{1,2}")}},
       "must be float32[n,2], but is float32[2]"},
      {{{"left", one}, {"right", parse_value("seq()")}}, "but is a sequence of 0"},
  };
  for (const auto& test : cases)
    EXPECT_THAT(outcome_of([&] { return show(launcher.run(test.first)); }), HasSubstr(test.second));
}

}  // namespace
}  // namespace troupe::core
