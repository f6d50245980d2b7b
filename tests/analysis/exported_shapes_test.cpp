// The shape rules together, on what PyTorch's two exporters write.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "analysis/analyse.hpp"
#include "graph/onnx/load.hpp"
#include "graph/onnx/lower.hpp"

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

}  // namespace
}  // namespace troupe::core
