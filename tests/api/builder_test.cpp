#include <gmock/gmock.h>

#include "tests/support/files.hpp"
#include "troupe/troupe.hpp"

namespace troupe {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

Port integer_port(const std::string& name) {
  return {name, {ElementType::kInt64, std::vector<Dimension>()}};
}

// gcd(a, b) = b == 0 ? a : gcd(b, a % b)
Model greatest_common_divisor() {
  const ProgramBuilder program({integer_port("a"), integer_port("b")}, {"divisor"});
  const FunctionBuilder gcd = program.function("Gcd", 2);
  const FunctionBuilder stop = program.function("Stop", 1);
  const FunctionBuilder step = program.function("Step", 2);
  stop.returns({stop.parameter(0)});
  step.returns(step.call(
      gcd, {step.parameter(1), step.apply({"Mod"}, {step.parameter(0), step.parameter(1)})}));
  const Term done =
      gcd.apply({"Equal"}, {gcd.parameter(1), gcd.constant(Tensor::scalar<int64_t>(0))});
  const Term more = gcd.partial(gcd.partial(step, {gcd.parameter(0)}), {gcd.parameter(1)});
  gcd.returns(gcd.call(gcd.switch_on(done, gcd.partial(stop, {gcd.parameter(0)}), more), {}));
  const FunctionBuilder main = program.main();
  main.returns(main.call(gcd, {main.parameter(0), main.parameter(1)}));
  return program.build();
}

TEST(ProgramBuilder, MakesARecursiveProgramThatRunsAndSurvivesSaving) {
  const core::ScratchFolder folder;
  const Model built = greatest_common_divisor();
  built.save(folder.path() / "gcd.onnx");
  for (const Model& model : {built, Model::load(folder.path() / "gcd.onnx")}) {
    EXPECT_EQ(to_string(model.outputs().at(0).type), "int64[]");
    const Session session(model, {.cache = folder.path()});
    const auto outputs =
        session.run({{"a", Tensor::scalar<int64_t>(1071)}, {"b", Tensor::scalar<int64_t>(462)}});
    EXPECT_EQ(to_string(outputs.at(0)), "int64[] 21");
  }
}

TEST(ProgramBuilder, LeavesNothingBehindWhenSavingFails) {
  const core::ScratchFolder folder;
  const std::filesystem::path taken = folder.write("taken/file", "").parent_path();
  EXPECT_THROW(greatest_common_divisor().save(taken), Error);
  EXPECT_EQ(std::ranges::distance(std::filesystem::directory_iterator(folder.path())), 1);
}

TEST(ProgramBuilder, RefusesMistakesByName) {
  const ProgramBuilder program({integer_port("a")}, {"y"});
  const FunctionBuilder main = program.main();
  const FunctionBuilder other = program.function("Other", 1);
  const auto throws = [](const char* text) { return ThrowsMessage<Error>(HasSubstr(text)); };
  EXPECT_THAT([&] { main.parameter(1); }, throws("no parameter 1"));
  EXPECT_THAT([&] { other.apply({"Neg"}, {main.parameter(0)}); },
              throws("belongs to another function"));
  EXPECT_THAT([&] { other.call(main, {}); }, throws("other than main"));
  EXPECT_THAT([&] { main.returns({}); }, throws("0 results are given for 1 outputs"));
  main.returns(main.call(other, {main.apply({"Neg"}, {main.parameter(0)})}));
  EXPECT_THAT([&] { main.apply({"Neg", {}, 1, 13}, {main.parameter(0)}); }, throws("of opset 13"));
  EXPECT_THAT([&] { program.build(); }, throws("local.Other"));
}

TEST(Model, InfersOutputsForGivenShapes) {
  const Model model = Model::load(TROUPE_TEST_DATA "/models/bert_dynamo/model.onnx");
  EXPECT_EQ(to_string(model.infer_outputs()[0].type), "float32[batch,sequence,48]");
  EXPECT_EQ(to_string(model.infer_outputs({{"input_ids", {2, 9}}})[0].type), "float32[2,9,48]");
  EXPECT_THAT([&] { model.infer_outputs({{"ids", {1}}}); },
              ThrowsMessage<Error>(HasSubstr("\"ids\"")));
}

}  // namespace
}  // namespace troupe
