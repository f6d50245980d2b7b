#include "formats/model_folder.hpp"

#include <gtest/gtest.h>

#include "base/error.hpp"
#include "formats/hub/name.hpp"

namespace troupe::core {
namespace {

std::string choice_of(const std::function<std::optional<std::string>()>& choose) {
  try {
    return choose().value_or("none");
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(ModelFolder, HasOneSetOfSafetensors) {
  const std::pair<FileNames, std::string> cases[] = {
      {{"consolidated.safetensors", "model.safetensors"}, "model.safetensors"},
      {{"consolidated.safetensors", "model.safetensors.index.json"},
       "model.safetensors.index.json"},
      {{"a.safetensors", "b.safetensors", "w.safetensors.index.json"}, "w.safetensors.index.json"},
      {{"weights.safetensors", "original/model.safetensors"}, "weights.safetensors"},
      {{"pytorch_model.bin"}, "none"},
      {{"a.safetensors", "b.safetensors"},
       "it has several models, so name one: a.safetensors, b.safetensors"},
      {{"model-00001-of-00002.safetensors"},
       "it has shards, but not their model.safetensors.index.json"},
  };
  for (const auto& c : cases)
    EXPECT_EQ(choice_of([&] { return choose_safetensors(c.first); }), c.second);
}

TEST(ModelFolder, HasAUsualOnnxFileOrOnlyOne) {
  const std::pair<FileNames, std::string> cases[] = {
      {{"other.onnx", "onnx/model.onnx", "onnx/model_q4.onnx"}, "onnx/model.onnx"},
      {{"decoder_model.onnx", "decoder_model_merged.onnx"}, "decoder_model_merged.onnx"},
      {{"onnx/net.onnx", "onnx/net.onnx_data", "old/net.onnx"}, "onnx/net.onnx"},
      {{"a.onnx", "onnx/b.onnx"}, "it has several models, so name one: a.onnx, onnx/b.onnx"},
  };
  for (const auto& c : cases) EXPECT_EQ(choice_of([&] { return choose_onnx(c.first); }), c.second);
}

TEST(ModelFolder, ATagPicksAGgufByWholeWords) {
  const FileNames names = {"m-Q4_K.gguf",
                           "m-Q4_K_M.gguf",
                           "m-IQ4_K_M.gguf",
                           "m-Q4_0.gguf",
                           "m-Q4_0-pure.gguf",
                           "m.f16.gguf",
                           "m-bf16.gguf",
                           "mmproj-m-f16.gguf",
                           "Q8_0/m-00001-of-00002.gguf",
                           "Q8_0/m-00002-of-00002.gguf",
                           "m-q6_k.gguf",
                           "m-q6_k-00001-of-00002.gguf",
                           "m-UD-Q2_K_XL.gguf"};
  const std::pair<std::string, std::string> cases[] = {
      {"Q4_K", "m-Q4_K.gguf"},
      {"q4_k_m", "m-Q4_K_M.gguf"},
      {"Q4_0", "m-Q4_0.gguf"},
      {"Q4_0-pure", "m-Q4_0-pure.gguf"},
      {"F16", "m.f16.gguf"},
      {"Q8_0", "Q8_0/m-00001-of-00002.gguf"},
      {"Q6_K", "m-q6_k.gguf"},
      {"UD-Q2_K_XL", "m-UD-Q2_K_XL.gguf"},
      {"Q4", "none of its GGUF files has the tag Q4: Q8_0/m-00001-of-00002.gguf, m-IQ4_K_M.gguf"},
      {"", "it has several models"},
  };
  for (const auto& c : cases)
    EXPECT_EQ(choice_of([&] { return choose_gguf(names, c.first); }).substr(0, c.second.size()),
              c.second);
  EXPECT_EQ(choose_gguf({"m.gguf", "mmproj-F16.gguf"}), "m.gguf");
}

TEST(HubName, IsAnOwnerAndANameThatIsNoFile) {
  const std::pair<std::string, std::string> cases[] = {
      {"Qwen/Qwen2.5-0.5B", "Qwen/Qwen2.5-0.5B "},
      {"a/b-GGUF:Q4_K_M", "a/b-GGUF Q4_K_M"},
      {"a/b.gguf:F16", "a/b.gguf F16"},
      {"models/net.onnx", "none"},
      {"net", "none"},
      {"./a", "none"},
      {"/a/b", "none"},
      {"a/b/c", "none"},
      {"a/..", "none"},
      {"a--b/c", "none"},
      {"a/b?x=1", "none"},
      {"a/b:", "none"},
  };
  for (const auto& [text, want] : cases) {
    const std::optional<hub::Name> name = hub::Name::parse(text);
    EXPECT_EQ(name ? name->repository + " " + name->tag : "none", want) << text;
  }
}

}  // namespace
}  // namespace troupe::core
