// Sharded plans, run in any order of arrival.

#include <set>
#include <sstream>

#include <gmock/gmock.h>

#include "formats/onnx/load.hpp"
#include "formats/onnx/lower.hpp"
#include "generation/exported/token_loop.hpp"
#include "tests/actors/simulation.hpp"
#include "tests/support/evaluator.hpp"
#include "tests/support/literals.hpp"
#include "tests/support/programs.hpp"
#include "tests/support/random_program.hpp"

namespace troupe::core {
namespace {

// Every vector that a kernel makes goes through a product, and some through two.
std::string with_products(const std::string& text) {
  std::istringstream lines(text);
  std::string result;
  for (std::string line; std::getline(lines, line);) {
    const size_t equals = line.find(" = ");
    if (!line.starts_with("  v") || !line.ends_with(')') || line.find(',') < equals) {
      result += line + '\n';
      continue;
    }
    const std::string name = line.substr(2, equals - 2);
    result += fmt::format(
        "  {0}a{1}\n"
        "  {0}w = Constant <value = int64[3,3] {{0,1,0, 0,0,-1, 1,0,1}}> ()\n"
        "  {0}b = MatMul ({0}a, {0}w)\n"
        "  {0} = {2}\n",
        name, line.substr(equals),
        line.size() % 3 == 0 ? fmt::format("MatMul ({0}b, {0}w)", name)
                             : fmt::format("Neg ({}b)", name));
  }
  return result;
}

TEST(ShardedPlans, RandomProgramsAgreeWithThePlainEvaluator) {
  constexpr uint64_t kSeeds = 150;
  uint64_t with_pieces = 0;
  for (uint64_t seed = 0; seed < kSeeds && !HasFailure(); ++seed) {
    const RandomProgram random = random_program(seed);
    const std::string text = with_products(random.text);
    SCOPED_TRACE(fmt::format("seed {}:\n{}", seed, text));
    const onnx::Model model = onnx::parse_model_text(text);
    Simulation simulation(onnx::lower(model),
                          {static_cast<int32_t>(2 + seed % 3), "tensor", seed % 2 == 0, seed});
    bool has_pieces = false;
    simulation.on_send = [&](const Packet& packet) {
      has_pieces |= packet.value.is_tensor() && packet.value.tensor().shape() == Shape{2};
    };
    EXPECT_EQ(simulation.run(random.inputs), show(evaluate_plainly(model, random.inputs)));
    with_pieces += static_cast<uint64_t>(has_pieces);
  }
  EXPECT_GT(with_pieces, kSeeds / 8);
}

// Four heads of queries share one of keys and values.
constexpr std::string_view kDecoderWithOneKeyHead = R"(
  g (int64[1,n] input_ids, float[1,1,p,4] "past_key_values.0.key",
     float[1,1,p,4] "past_key_values.0.value") => (logits, "present.0.key", "present.0.value")
      <int64[2] square = {16,16}, int64[2] narrow = {16,4}, int64[4] heads = {0,0,-1,4},
       int64[3] rows = {0,0,16}> {
    wide = ConstantOfShape <value = float[1] {0.25}> (square)
    thin = ConstantOfShape <value = float[1] {0.5}> (narrow)
    h = Gather (wide, input_ids)
    queries = MatMul (h, wide)
    keys = MatMul (h, thin)
    split_queries = Reshape (queries, heads)
    split_keys = Reshape (keys, heads)
    query = Transpose <perm = [0,2,1,3]> (split_queries)
    key = Transpose <perm = [0,2,1,3]> (split_keys)
    value = Cos (key)
    "present.0.key" = Concat <axis = 2> ("past_key_values.0.key", key)
    "present.0.value" = Concat <axis = 2> ("past_key_values.0.value", value)
    columns = Transpose <perm = [0,1,3,2]> ("present.0.key")
    scores = MatMul (query, columns)
    weights = Softmax (scores)
    sums = MatMul (weights, "present.0.value")
    by_token = Transpose <perm = [0,2,1,3]> (sums)
    joined = Reshape (by_token, rows)
    logits = MatMul (joined, wide) })";

Program test_model(std::string_view name) {
  return onnx::lower(
      onnx::load_model(fmt::format("{}/models/{}/model.onnx", TROUPE_TEST_DATA, name)));
}

struct CacheCounts {
  size_t buffers;        // that ever held keys or values
  size_t bytes_crossed;  // of all values
};

// A buffer has room for 64 tokens at first. One that was copied would have a second address.
CacheCounts count_caches(const Program& loop, int32_t workers, int64_t tokens) {
  constexpr int64_t kCapacity = 64;
  const Completion completion = {{1}, tokens - 1};
  const NamedValues named = TokenRequest{completion, completion.prompt, tokens}.inputs();
  std::vector<Value> inputs;
  inputs.reserve(loop.inputs.size());
  for (const Port& port : loop.inputs)
    inputs.push_back(port.fallback ? Value(port.fallback) : named.at(port.name));

  Simulation simulation(loop, {workers, "tensor"});
  std::set<const std::byte*> addresses;
  simulation.on_send = [&](const Packet& packet) {
    const Tensor& tensor = packet.value.tensor();
    if (tensor && tensor.rank() == 4 && tensor.dim(2) == kCapacity) addresses.insert(tensor.data());
  };
  EXPECT_EQ(simulation.run(inputs), fmt::format("i64[]{{{}}}", tokens - 1));
  return {addresses.size(), simulation.bytes_between_workers};
}

TEST(ShardedPlans, EachWorkersShareOfACacheStaysThereAndGrowsInPlace) {
  const struct {
    const char* why;
    Program model;
    int32_t workers;
    size_t shares;  // of each cache
  } cases[] = {
      {"a group of heads each", test_model("llama_legacy"), 2, 2},
      {"more workers than groups", test_model("llama_dynamo"), 5, 2},
      {"uneven shares", test_model("gpt2_legacy"), 3, 3},
      {"a head each", test_model("gpt2_dynamo"), 4, 4},
      {"a copy each", program_of(kDecoderWithOneKeyHead), 2, 2},
  };
  for (const auto& [why, model, workers, shares] : cases) {
    const Decoder decoder = Decoder::of(model);
    const Program loop = token_loop(model, decoder);
    std::vector<size_t> crossed;
    for (const int64_t tokens : {20, 40, 60}) {
      const CacheCounts counts = count_caches(loop, workers, tokens);
      EXPECT_EQ(counts.buffers, shares * decoder.caches.size()) << why;
      crossed.push_back(counts.bytes_crossed);
    }
    EXPECT_EQ(crossed[2] - crossed[1], crossed[1] - crossed[0]) << why;
  }
}

}  // namespace
}  // namespace troupe::core
