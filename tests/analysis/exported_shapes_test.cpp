// The shape rules together, on what PyTorch's two exporters write.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "analysis/analyse.hpp"
#include "formats/onnx/load.hpp"
#include "formats/onnx/lower.hpp"

namespace troupe::core {
namespace {

TEST(ExportedModels, HaveOutputsInTermsOfTheirInputs) {
  struct Case {
    std::string_view model;
    std::string_view first;
    std::string_view last;
  };
  const Case cases[] = {
      {"bert", "float32[batch,sequence,48]", "float32[batch,48]"},
      {"gpt2", "float32[batch,sequence,256]", "float32[batch,4,past_sequence + sequence,8]"},
      {"llama", "float32[batch,sequence,256]", "float32[batch,2,past_sequence + sequence,8]"},
  };
  for (const Case& c : cases) {
    for (const char* exporter : {"legacy", "dynamo"}) {
      const std::string path =
          fmt::format("{}/models/{}_{}/model.onnx", TROUPE_TEST_DATA, c.model, exporter);
      const Facts outputs =
          analyse(onnx::lower(onnx::load_model(path)), {.rewrites = false}).outputs;
      EXPECT_EQ(to_string(outputs.front()), c.first) << path;
      EXPECT_EQ(to_string(outputs.back()), c.last) << path;
    }
  }
}

// Otherwise each prefill would run on the plan that takes nothing on trust.
TEST(ExportedModels, PromiseNothingThatAnEmptyCacheBreaks) {
  for (const char* model : {"gpt2_legacy", "gpt2_dynamo", "llama_legacy", "llama_dynamo"}) {
    const Program program = onnx::lower(
        onnx::load_model(fmt::format("{}/models/{}/model.onnx", TROUPE_TEST_DATA, model)));
    std::map<std::string, int64_t> sizes;
    for (const Port& port : program.inputs)
      for (const Dim& size : port.declared.shape.dims())
        if (const auto name = size.symbol_name()) sizes[*name] = *name == "past_sequence" ? 0 : 1;
    for (const SizePromise& promise : analyse(program).promises)
      EXPECT_TRUE(promise.is_kept_by(sizes)) << model << ": " << to_string(promise.size);
  }
}

}  // namespace
}  // namespace troupe::core
