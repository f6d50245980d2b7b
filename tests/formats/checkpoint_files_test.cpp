#include "tests/support/checkpoint_files.hpp"

#include <gmock/gmock.h>

#include "formats/checkpoint/gguf.hpp"
#include "formats/checkpoint/safetensors.hpp"
#include "tests/support/files.hpp"

namespace troupe::core {
namespace {

constexpr std::string_view kLfsPointer = "version https://git-lfs.github.com/spec/v1\nsize 9\n";

TensorToWrite zeros_named(const std::string& name, const Shape& shape = {2, 3}) {
  return TensorToWrite::of(name, Tensor::zeros(kFloat32, shape));
}

std::string summary_of(const TensorList& list) {
  std::string text;
  for (const auto& [name, tensor] : list.tensors)
    text += fmt::format("{}:{}{} ", name, tensor.type_name, tensor.shape);
  return text + fmt::format("in {}", list.files.size());
}

std::string listed_safetensors(const std::filesystem::path& path) {
  return outcome_of([&] { return summary_of(read_safetensors(path)); });
}

std::string listed_gguf(const std::filesystem::path& path) {
  return outcome_of([&] { return summary_of(Gguf(path).tensors()); });
}

TEST(Safetensors, ListsAFileOrRefusesItByName) {
  const auto with_b = [](std::string_view entry) {
    return safetensors_bytes(
        fmt::format(R"({{"a":{{"dtype":"F16","shape":[2],"data_offsets":[0,4]}},"b":{}}})", entry),
        "12345678");
  };
  const std::string whole = safetensors_bytes({zeros_named("a"), zeros_named("b", {0})});
  const std::pair<std::string, const char*> cases[] = {
      {whole, "a:F32[2,3] b:F32[0] in 1"},
      {with_b(R"({"dtype":"I32","shape":[],"data_offsets":[4,8]})"), "a:F16[2] b:I32[] in 1"},
      {whole.substr(0, whole.size() - 1), "tensor \"a\": the file is cut short"},
      {whole.substr(0, 20), "cut short within its header"},
      {"", "not a safetensors file"},
      {std::string(kLfsPointer), "Git LFS pointer"},
      {safetensors_bytes("{]", ""), "not a JSON object"},
      {with_b(R"({"dtype":"F16","shape":[2],"data_offsets":[2,6]})"), R"("a" and "b" overlap)"},
      {with_b(R"({"dtype":"F16","shape":[2],"data_offsets":[8,4]})"), "not a start and an end"},
      {with_b(R"({"dtype":"F16","shape":[3],"data_offsets":[4,8]})"),
       "takes 6 bytes, but it has 4"},
      {with_b(R"({"dtype":"F16","shape":[-2],"data_offsets":[4,8]})"), "not a list of sizes"},
      {with_b("7"), "tensor \"b\": it has no dtype"},
  };
  for (const auto& [bytes, want] : cases) {
    const ScratchFolder folder;
    folder.write("model.safetensors", bytes);
    EXPECT_THAT(listed_safetensors(folder.path()), testing::HasSubstr(want));
  }
}

TEST(Safetensors, FollowsAnIndexOnlyWithinItsFolder) {
  const ScratchFolder folder;
  folder.write("model/one", safetensors_bytes({zeros_named("a")}));
  folder.write("model/two", safetensors_bytes({zeros_named("b")}));
  folder.write("model/both", safetensors_bytes({zeros_named("a"), zeros_named("b")}));
  folder.write("model/pointer", kLfsPointer);
  const auto outside = folder.write("outside", safetensors_bytes({zeros_named("b")}));
  std::filesystem::create_symlink(outside, folder.path() / "model/link");
  const std::pair<std::string, const char*> cases[] = {
      {"two", "a:F32[2,3] b:F32[2,3] in 3"},
      {"three", "shard \"three\" is missing"},
      {"one", R"(shard "one" does not have tensor "b")"},
      {"both", "tensor \"a\" is listed twice"},
      {"pointer", "Git LFS pointer"},
      {"../outside", "must lie in the model's folder"},
      {outside.string(), "must lie in the model's folder"},
      {"link", "a link leads to"},
  };
  for (const auto& [shard, want] : cases) {
    folder.write("model/model.safetensors.index.json",
                 Json({{"weight_map", {{"a", "one"}, {"b", shard}}}}).dump());
    EXPECT_THAT(listed_safetensors(folder.path() / "model"), testing::HasSubstr(want));
  }
}

TEST(Gguf, GivesEachKindOfValue) {
  const Json values = Json::parse(
      R"({"a":-3,"b":0.5,"c":true,"d":"text","e":["x","","yz"],"f":[[1,2],[3]],"g":[]})");
  const ScratchFolder folder;
  const Gguf gguf(folder.write("m.gguf", gguf_bytes(values, {})));
  Json read;
  for (const std::string& key : gguf.keys()) read[key] = gguf.value(key);
  EXPECT_EQ(read, values);
  EXPECT_TRUE(gguf.value("absent").is_null());
}

TEST(Gguf, ListsAFileOrRefusesItByName) {
  const Json none = Json::object();
  const TensorToWrite blocks = {"b", "Q8_0", {1, 32}, std::string(34, '\0')};
  const std::string whole = gguf_bytes(none, {zeros_named("a"), blocks});
  const std::pair<std::string, const char*> cases[] = {
      {whole, "a:F32[2,3] b:Q8_0[1,32] in 1"},
      {gguf_bytes(none, {{"a", "IQ2_XXS", {1, 256}, ""}}), "a:IQ2_XXS[1,256] in 1"},
      {whole.substr(0, whole.size() - 1), "tensor \"b\": the file is cut short"},
      {whole.substr(0, 40), "cut short within its header"},
      {std::string(kLfsPointer), "Git LFS pointer"},
      {"GGML", "not a GGUF file"},
      {std::string("GGUF\0\0\0\3", 8), "big-endian"},
      {std::string("GGUF\1\0\0\0", 8), "version is 1"},
      {gguf_bytes(none, {{"a", "Q4_K", {8, 32}, ""}}), "not whole Q4_K blocks of 256"},
      {gguf_bytes(none, {{"a", "F32", {9}, "x"}, blocks}), R"("a" and "b" overlap)"},
      {gguf_bytes(none, {blocks, blocks}), "tensor \"b\" is listed twice"},
      {gguf_bytes({{"general.alignment", 0}}, {}), "not a power of two"},
  };
  for (const auto& [bytes, want] : cases) {
    const ScratchFolder folder;
    EXPECT_THAT(listed_gguf(folder.write("m.gguf", bytes)), testing::HasSubstr(want));
  }
}

TEST(Gguf, JoinsASplitSetFromItsFirstFile) {
  const ScratchFolder folder;
  const auto write = [&](int place, int number, const std::string& name) {
    const Json values = {{"split.no", number}, {"split.count", 2}, {"split.tensors.count", 2}};
    return folder.write(fmt::format("m-0000{}-of-00002.gguf", place),
                        gguf_bytes(values, {zeros_named(name)}));
  };
  const auto first = write(1, 0, "a");
  EXPECT_THAT(listed_gguf(first), testing::HasSubstr("00002.gguf, part 2 of 2, is missing"));
  write(2, 0, "b");
  EXPECT_THAT(listed_gguf(first), testing::HasSubstr("is not part 2 of 2"));
  EXPECT_THAT(listed_gguf(write(2, 1, "b")), testing::HasSubstr("give the first"));
  EXPECT_EQ(listed_gguf(first), "a:F32[2,3] b:F32[2,3] in 2");
}

}  // namespace
}  // namespace troupe::core
