#include <future>

#include <gmock/gmock.h>

#include "troupe/troupe.hpp"

namespace troupe {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;
using Integers = std::vector<int64_t>;

Tensor zeros(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  return Tensor::of(shape, std::vector<float>(count));
}

ValueType floats_of(std::vector<Dimension> shape) {
  return {ElementType::kFloat32, std::move(shape)};
}

TEST(Eager, RunsOperatorsOnTensorsAndSequences) {
  const Eager eager;
  const Tensor x = Tensor::of<float>({2}, {1, 2});
  EXPECT_EQ(to_string(eager.run({"Add"}, {x, Tensor::scalar(0.5F)})[0]), "float32[2] [1.5, 2.5]");
  EXPECT_EQ(to_string(eager.run({"Clip"}, {x, None(), Tensor::scalar(1.0F)})[0]),
            "float32[2] [1, 1]");
  EXPECT_EQ(to_string(eager.run({"Split", {{"num_outputs", 2}}, 2}, {x})[1]), "float32[1] [2]");
  const Sequence one = {x};
  EXPECT_EQ(eager.run({"SequenceInsert"}, {one, x})[0], Value(Sequence{x, x}));
  EXPECT_EQ(one.size(), 1);
  EXPECT_THAT([&] { eager.run({"Add"}, {x, zeros({3})}); },
              ThrowsMessage<Error>("Add: shapes [2] and [3] do not broadcast"));
  EXPECT_THAT([] { Operator("Sum2"); },
              ThrowsMessage<Error>(HasSubstr("Sum2 (opset 27) is not supported")));
  EXPECT_THAT([] { Operator("Clip", {{"max", 1.0F}}); },
              ThrowsMessage<Error>(HasSubstr("no attribute \"max\"\n  hint: max is input 2")));
}

TEST(Eager, InfersWithoutRunning) {
  const Eager eager;
  EXPECT_EQ(
      eager.infer({"Concat", {{"axis", 0}}}, {floats_of({"past", 4}), floats_of({"n", 4})})[0],
      floats_of({"n + past", 4}));
  EXPECT_EQ(eager.infer({"Reshape"}, {floats_of({"n", 4}), Tensor::of<int64_t>({2}, {-1, 2})})[0],
            floats_of({"2*n", 2}));
  EXPECT_EQ(eager.counts().kernels_run, 0);
}

TEST(Eager, FoldsOnlyWhatIsDecided) {
  const Eager eager;
  EXPECT_EQ(to_string(eager.fold({"Shape"}, {floats_of({2, 3})})[0]), "int64[2] [2, 3]");
  EXPECT_EQ(to_string(eager.run({"Size"}, {zeros({2, 3})})[0]), "int64[] 6");
  EXPECT_EQ(eager.counts().kernels_run, 0);
  EXPECT_EQ(to_string(eager.fold({"Neg"}, {Tensor::scalar(1.0F)})[0]), "float32[] -1");
  EXPECT_THAT([&] { eager.fold({"Add"}, {zeros({2}), floats_of({2})}); },
              ThrowsMessage<Error>(HasSubstr("the value of input 1 is unknown")));
  EXPECT_THAT([&] { eager.fold({"Shape"}, {floats_of({"n"})}); },
              ThrowsMessage<Error>(HasSubstr("unknown")));
  EXPECT_THAT([&] { eager.fold({"RandomUniformLike"}, {zeros({2})}); },
              ThrowsMessage<Error>(HasSubstr("random")));
}

TEST(InferenceCache, MissesExactlyWhenSomethingThatShapesDependOnChanges) {
  const Eager eager;
  const Operator reshape("Reshape");
  const Tensor flat = Tensor::of<int64_t>({1}, {-1});
  struct Row {
    const char* what;
    Operator op;
    std::vector<Value> inputs;
    bool hits;
  };
  const Row rows[] = {
      {"first", reshape, {zeros({2, 2}), flat}, false},
      {"again", {"Reshape"}, {zeros({2, 2}), Tensor::of<int64_t>({1}, {-1})}, true},
      {"other data", reshape, {Tensor::of<float>({2, 2}, {1, 2, 3, 4}), flat}, true},
      {"attribute", {"Reshape", {{"allowzero", 1}}}, {zeros({2, 2}), flat}, false},
      {"shape", reshape, {zeros({4, 1}), flat}, false},
      {"type", reshape, {zeros({2, 2}).cast(ElementType::kInt32), flat}, false},
      {"shape-bearing value", reshape, {zeros({2, 2}), Tensor::of<int64_t>({1}, {4})}, false},
      {"opset", {"Reshape", {}, 1, 13}, {zeros({2, 2}), flat}, false},
  };
  for (const Row& row : rows) {
    const Eager::Counts before = eager.counts();
    eager.run(row.op, row.inputs);
    EXPECT_EQ(eager.counts().hits - before.hits, row.hits ? 1 : 0) << row.what;
    EXPECT_EQ(eager.counts().misses - before.misses, row.hits ? 0 : 1) << row.what;
  }
  eager.clear_cache();
  EXPECT_EQ(eager.counts().entries, 0);
}

TEST(InferenceCache, StaysBoundedAndRightUnderManyThreads) {
  const Eager eager(4);
  const Operator transpose("Transpose");
  const auto work = [&] {
    for (int64_t i = 0; i < 2000; ++i)
      ASSERT_EQ(std::get<Tensor>(eager.run(transpose, {zeros({i % 7, 2})})[0]).shape(),
                (Integers{2, i % 7}));
  };
  std::vector<std::future<void>> threads(4);
  for (auto& thread : threads) thread = std::async(std::launch::async, work);
  for (auto& thread : threads) thread.get();
  EXPECT_EQ(eager.counts().entries, 4);
  EXPECT_EQ(eager.counts().hits + eager.counts().misses, 8000);
}

TEST(PublicTensor, RefusesWhatDoesNotFit) {
  EXPECT_THROW(Tensor::of<float>({3}, {1, 2}), Error);
  EXPECT_THROW(Tensor::of<float>({-1}, {}), Error);
  EXPECT_THROW(zeros({1}).elements<int32_t>(), Error);
  const std::vector<float> mine = {1, 2};
  const auto bytes = std::as_bytes(std::span(mine));
  EXPECT_THROW(Tensor::borrow(ElementType::kFloat32, {3}, bytes, nullptr), Error);
  EXPECT_EQ(Tensor::borrow(ElementType::kFloat32, {2}, bytes, nullptr).elements<float>().data(),
            mine.data());
}

}  // namespace
}  // namespace troupe
