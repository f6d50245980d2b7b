// The same actors under CAF, on real threads.

#include <future>

#include <gmock/gmock.h>

#include "launcher/launcher.hpp"
#include "tests/support/files.hpp"
#include "tests/support/literals.hpp"
#include "tests/support/programs.hpp"

namespace troupe::core {
namespace {

class Executing : public testing::Test {
 protected:
  Launcher launch(Program program) {
    return {std::make_shared<const Program>(std::move(program)),
            {.threads = 2, .cache = cache_.path()}};
  }

 private:
  ScratchFolder cache_;
};

NamedValues with_n(int64_t n) {
  return {{"n", Tensor::scalar(n)}};
}

TEST_F(Executing, ForksARecursionForManyCallersAtOnce) {
  Launcher launcher = launch(sample_program("fibonacci"));
  std::vector<std::future<std::string>> answers(8);
  for (auto& answer : answers)
    answer = std::async(std::launch::async, [&] { return show(launcher.run(with_n(20))); });
  for (auto& answer : answers) EXPECT_EQ(answer.get(), "i64[]{6765}");
}

TEST_F(Executing, AnEndlessLoopNeitherStarvesOthersNorSurvivesItsCancel) {
  Launcher launcher = launch(sample_program("even_odd"));
  const std::stop_source stop;
  std::vector<std::future<std::string>> endless(3);
  for (auto& answer : endless)
    answer = std::async(std::launch::async, [&] {
      return outcome_of([&] { return show(launcher.run(with_n(-1), {.stop = stop.get_token()})); });
    });
  EXPECT_EQ(show(launcher.run(with_n(100'000))), "bool[]{1}");
  stop.request_stop();
  for (auto& answer : endless) EXPECT_EQ(answer.get(), "the request was interrupted");
  EXPECT_EQ(show(launcher.run(with_n(3))), "bool[]{0}");
}

TEST_F(Executing, EmitsInOrderAndWaitsForTheReader) {
  Program program = program_of(R"(g (int64 n) => (y) {
    y = Loop (n, "", n) <body = b (i, c, v) => (c, v) { square = Mul (i, i) }> })");
  for (Function& function : program.functions) {
    const auto square = std::ranges::find(function.nodes, "square", &Node::name);
    if (square == function.nodes.end()) continue;
    const Node emit{"emit",
                    function.name,
                    Operation::own("Emit", {}, 0),
                    {square->inputs[0], square->outputs[0]}};
    function.nodes.insert(square + 1, emit);
  }
  Launcher launcher = launch(std::move(program));
  std::vector<Value> read;
  const auto take_four = [&](Value value) {
    read.push_back(std::move(value));
    if (read.size() == 4) throw Cancelled("the reader has gone");
  };
  EXPECT_EQ(
      outcome_of([&] { return show(launcher.run(with_n(INT64_MAX), {.on_emit = take_four})); }),
      "the reader has gone");
  EXPECT_EQ(show(read), "i64[]{0} i64[]{1} i64[]{4} i64[]{9}");
  EXPECT_LT(launcher.report().workers[0].kernels_run, 20);
}

}  // namespace
}  // namespace troupe::core
