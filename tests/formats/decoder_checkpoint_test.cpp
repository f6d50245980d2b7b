#include <fstream>

#include <gmock/gmock.h>

#include "formats/checkpoint/load_checkpoint.hpp"
#include "formats/model_config.hpp"
#include "tests/support/checkpoint_files.hpp"
#include "tests/support/files.hpp"

namespace troupe::core {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TensorToWrite zero_weight(const std::string& name, const std::vector<int64_t>& shape) {
  return TensorToWrite::of(name, Tensor::zeros(kFloat32, Shape(shape)));
}

class OneLayerGguf : public testing::Test {
 protected:
  std::filesystem::path with(const Json& settings) const {
    Json values = {{"general.architecture", "llama"}, {"llama.block_count", 1},
                   {"llama.context_length", 100},     {"llama.embedding_length", 8},
                   {"llama.feed_forward_length", 8},  {"llama.attention.head_count", 2}};
    values.update(settings);
    std::vector tensors = {zero_weight("token_embd.weight", {5, 8})};
    for (const std::string norm : {"output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"})
      tensors.push_back(zero_weight(norm + ".weight", {8}));
    for (const std::string matrix :
         {"attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"})
      tensors.push_back(zero_weight("blk.0." + matrix + ".weight", {8, 8}));
    return folder_.write("model.gguf", gguf_bytes(values, tensors));
  }

 private:
  ScratchFolder folder_;
};

TEST_F(OneLayerGguf, LoadsOrIsRefusedByName) {
  const std::pair<Json, std::string> cases[] = {
      {Json::object(), "Llama in GGUF, with 5 tokens and 512 parameters"},
      {{{"general.architecture", "mamba"}}, "the general.architecture \"mamba\" is not supported"},
      {{{"llama.attention.causal", false}}, "is_causal = false is not supported"},
      {{{"llama.attention.scale", 0.5}}, "attention.scale = 0.5 is not supported"},
      {{{"llama.rope.scaling.type", "other"}}, "rope_type = \"other\" is not supported"},
      {{{"llama.feed_forward_length", {8, 8}}}, "is [...], not a list of 1 items"},
      {{{"llama.block_count", 2}}, "no tensor \"blk.1.attn_norm.weight\""},
  };
  for (const auto& c : cases) {
    const std::string outcome = outcome_of([&] {
      const auto [step, program, summary] = load_checkpoint(with(c.first));
      return fmt::format("{} in {}, with {} tokens and {} parameters", summary.family,
                         summary.format, step.value().vocabulary, summary.parameters);
    });
    EXPECT_THAT(outcome, HasSubstr(c.second));
  }
}

TEST_F(OneLayerGguf, HasItsOwnContext) {
  EXPECT_EQ(configured_context(with(Json::object())), 100);
  EXPECT_EQ(configured_context(with({{"llama.rope.scaling.type", "yarn"},
                                     {"llama.rope.scaling.factor", 4.0},
                                     {"llama.rope.scaling.original_context_length", 50}})),
            200);
}

TEST_F(OneLayerGguf, EndsAtEachTokenThatEndsATurn) {
  const auto stop_ids = [&](const Json& tokens) {
    return configured_stop_ids(
        with({{"tokenizer.ggml.eos_token_id", 0}, {"tokenizer.ggml.tokens", tokens}}));
  };
  EXPECT_THAT(stop_ids({"</s>", "a", "<|end|>", "<end_of_turn>"}), ElementsAre(0, 2, 3));
  EXPECT_THAT(stop_ids({"<|return|>", "<|end|>", "<|call|>"}), ElementsAre(0, 2));
}

// Only an Error may come of it.
TEST(DecoderCheckpoint, AnyValueOfAnySettingLoadsOrIsRefused) {
  const Json odd_values = Json::parse(R"([null, 0, 1, 16777216, "", []])");
  for (const std::string name :
       {"smollm3", "qwen3_moe_some_dense", "qwen3_5_moe", "gemma3", "gemma4_experts",
        "gemma4_shared_keys", "phi3_longrope", "gpt_oss", "deepseek_v3"}) {
    const Json record =
        Json::parse(std::ifstream(TROUPE_TEST_DATA "/checkpoints/" + name + ".json"));
    std::vector<TensorToWrite> tensors;
    for (const auto& [tensor, shape] : record["tensors"].items())
      tensors.push_back(zero_weight(tensor, shape));
    const ScratchFolder folder;
    const auto file = folder.write("model.safetensors", safetensors_bytes(tensors));
    const auto outcome_with = [&](const Json& config) {
      folder.write("config.json", config.dump());
      return outcome_of([&] { return load_checkpoint(file).summary.format; });
    };
    EXPECT_EQ(outcome_with(record["config"]), "safetensors") << name;

    const Json settings = record["config"].flatten();
    for (const auto& [place, unused] : settings.items()) {
      for (const Json& value : odd_values) {
        Json config = record["config"];
        config[Json::json_pointer(place)] = value;
        EXPECT_NO_THROW(outcome_with(config)) << name << place << " = " << value;
      }
    }
  }
}

}  // namespace
}  // namespace troupe::core
