// Times eager operators on small tensors, with the inference cache and without it, in turns.

#include <algorithm>
#include <cstdio>

#include <fmt/core.h>

#include "base/stopwatch.hpp"
#include "troupe/troupe.hpp"

namespace troupe {
namespace {

constexpr int kCalls = 20'000;
constexpr int kRounds = 15;

struct Call {
  const char* name;
  Operator op;
  std::vector<Value> inputs;
};

double nanoseconds_a_call(const Eager& eager, const Call& call) {
  const core::Stopwatch watch;
  for (int i = 0; i < kCalls; ++i) eager.run(call.op, call.inputs);
  return 1e9 * watch.seconds() / kCalls;
}

void compare_eager_calls() {
  const Tensor x = Tensor::of({2, 2, 4}, std::vector<float>(16, 1));
  const auto list = [](const std::vector<int64_t>& items) {
    return Tensor::of({std::ssize(items)}, items);
  };
  const Call calls[] = {
      {"Add", {"Add"}, {x, x}},
      {"MatMul", {"MatMul"}, {x, Tensor::of({4, 4}, std::vector<float>(16, 1))}},
      {"Reshape", {"Reshape"}, {x, list({-1, 2})}},
      {"Slice", {"Slice"}, {x, list({1}), list({3}), list({2})}},
  };
  fmt::print("| operator | without the cache | with it | ratio |\n| --- | --- | --- | --- |\n");
  const Eager cached;
  const Eager uncached(0);
  for (const Call& call : calls) {
    std::vector<std::pair<double, double>> rounds(kRounds);
    for (auto& round : rounds)
      round = {nanoseconds_a_call(uncached, call), nanoseconds_a_call(cached, call)};
    std::ranges::sort(rounds, {}, [](const auto& round) { return round.first / round.second; });
    const auto [without, with] = rounds[kRounds / 2];
    fmt::print("| {} | {:.0f} ns | {:.0f} ns | **{:.2f}** |\n", call.name, without, with,
               without / with);
  }
}

}  // namespace
}  // namespace troupe

int main() try { troupe::compare_eager_calls(); } catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
