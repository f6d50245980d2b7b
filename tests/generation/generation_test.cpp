#include <future>
#include <latch>

#include <gmock/gmock.h>

#include "formats/onnx/load.hpp"
#include "formats/onnx/lower.hpp"
#include "generation/exported/token_loop.hpp"
#include "generation/token_source.hpp"
#include "graph/page_table.hpp"
#include "tests/launcher/test_cluster.hpp"

namespace troupe::core {
namespace {

using Ids = std::vector<int64_t>;

Program exported_decoder(std::string_view name) {
  return onnx::lower(
      onnx::load_model(std::filesystem::path(TROUPE_TEST_DATA) / "models" / name / "model.onnx"));
}

TEST(TokenLoop, FusesAllThatThePlainDecoderDoes) {
  for (const char* name : {"gpt2_legacy", "gpt2_dynamo", "llama_legacy", "llama_dynamo"}) {
    const Program model = exported_decoder(name);
    const Decoder decoder = Decoder::of(model);
    RewriteCounts plain = analyse(model).rewrites;
    RewriteCounts looped = analyse(token_loop(model, decoder)).rewrites;
    for (const char* fusion : {"fuse_attention", "fuse_rotary", "fuse_normalization",
                               "fuse_activation", "absorb_epilogue", "group_products"})
      EXPECT_GE(looped[fusion], plain[fusion]) << name << ' ' << fusion;
    EXPECT_EQ(looped["grow_in_place"], std::ssize(decoder.caches)) << name;
    EXPECT_GE(looped["slice_early"], 1) << name;
  }
}

class Generating : public testing::Test {
 protected:
  static constexpr int64_t kTokens = 32;

  static Completion job(std::function<void(const Token&)> on_token = {}, uint64_t seed = 0) {
    return {{20, 203, 114}, kTokens, {.temperature = 1, .seed = seed}, {}, std::move(on_token)};
  }
  static Ids long_prompt(int64_t length, int64_t seed) {
    Ids prompt;
    while (std::ssize(prompt) < length)
      prompt.push_back((seed + 7 * prompt.size() * prompt.size() + prompt.size() / 5) % 256);
    return prompt;
  }
  // The bits of every log-probability.
  static std::vector<double> logprobs(TokenSource& source, Completion completion) {
    std::vector<double> all;
    completion.sampling.logprobs = 3;
    completion.on_token = [&](const Token& token) {
      all.insert(all.end(),
                 {static_cast<double>(token.id), token.logprob, token.likeliest.at(2).second});
    };
    source.generate(completion);
    return all;
  }

  TokenSource in_process(const GenerationSettings& settings,
                         std::optional<DecoderModel> draft = {}) {
    return {
        &model_, {.threads = 2, .rewrites = rewrites_, .cache = cache_.path()}, settings, draft};
  }
  TokenSource on(TestCluster& cluster, const GenerationSettings& settings,
                 std::string_view placement = "pipeline") {
    return {&model_,
            {.workers = cluster.addresses,
             .network = cluster.network.at(fmt::format("launcher{}", launchers_++)),
             .placement = Placement::parse(placement).value(),
             .rewrites = rewrites_,
             .cache = cache_.path()},
            settings};
  }

  int launchers_ = 0;
  ScratchFolder cache_;
  Program model_ = exported_decoder("llama_dynamo");
  bool rewrites_ = true;
};

// Without the rewrites, a decoder runs as a loop.
class GeneratingEitherWay : public Generating, public testing::WithParamInterface<bool> {
  void SetUp() override { rewrites_ = GetParam(); }
};
INSTANTIATE_TEST_SUITE_P(, GeneratingEitherWay, testing::Bool(),
                         [](const auto& info) { return info.param ? "InSteps" : "AsLoop"; });

TEST_P(GeneratingEitherWay, EndsWhenItsReaderThrowsAndFreesItsStream) {
  TokenSource source = in_process({64, 1});
  EXPECT_EQ(source.runs_in_steps(), rewrites_);
  int64_t read = 0;
  const auto vanish = [&](const Token&) {
    if (++read == 3) throw std::range_error("gone");
  };
  EXPECT_THROW(source.generate(job(vanish)), std::range_error);
  EXPECT_EQ(read, 3);
  EXPECT_EQ(source.report().counts["pages_in_use"], 0);
  EXPECT_EQ(source.generate(job()).size(), kTokens);
}

TEST_P(GeneratingEitherWay, KeepsStreamsApart) {
  TestCluster cluster(3);
  TokenSource source = on(cluster, {64, 3});
  std::vector<std::future<Ids>> streams(5);
  for (size_t seed = 0; seed < streams.size(); ++seed)
    streams[seed] =
        std::async(std::launch::async, [&, seed] { return source.generate(job({}, seed)); });
  for (size_t seed = 0; seed < streams.size(); ++seed)
    EXPECT_EQ(streams[seed].get(), source.generate(job({}, seed))) << seed;
}

TEST_P(GeneratingEitherWay, GoesOnFromWhatWasSentWhenAWorkerIsLost) {
  Completion completion = job();
  completion.sampling.frequency_penalty = 0.5;
  const Ids want = in_process({64, 1}).generate(completion);
  for (const int64_t last_read : {int64_t{1}, kTokens / 2, kTokens}) {
    for (const std::string lost : {"w0", "w1", "w2"}) {
      TestCluster cluster(3);
      TokenSource source = on(cluster, {64, 1});
      Ids read;
      completion.on_token = [&](const Token& token) {
        read.push_back(token.id);
        if (std::ssize(read) == last_read) cluster.network.cut_off(lost);
      };
      EXPECT_EQ(source.generate(completion), want) << lost << " after " << last_read;
      EXPECT_EQ(read, want);
    }
  }
}

TEST_F(Generating, BothEnginesSampleAlike) {
  Completion completion = {long_prompt(300, 1),
                           kTokens,
                           {.temperature = 0.8,
                            .seed = 5,
                            .min_p = 0.05,
                            .repetition_penalty = 1.3,
                            .presence_penalty = 0.2,
                            .frequency_penalty = 0.4}};
  completion.logit_bias = {{7, 4}, {8, -100}};
  TokenSource in_steps = in_process({400});
  rewrites_ = false;
  TokenSource as_loop = in_process({400});
  EXPECT_THAT(logprobs(in_steps, completion),
              testing::Pointwise(testing::DoubleNear(1e-3), logprobs(as_loop, completion)));
}

TEST_F(Generating, ALoopWaitsForItsReaderAndHoldsItsStream) {
  rewrites_ = false;
  TokenSource source = in_process({64, 1});
  std::vector<int64_t> kernels;
  source.generate(job([&](const Token&) {
    kernels.push_back(source.report().workers[0].kernels_run);
    if (kernels.size() > 1) return;
    const std::string outcome = outcome_of([&] {
      source.generate(job(), {.timeout = std::chrono::milliseconds(1)});
      return std::string("it ran");
    });
    EXPECT_THAT(outcome, testing::HasSubstr("timed out"));
  }));
  ASSERT_EQ(kernels.size(), kTokens);
  EXPECT_EQ(std::ranges::adjacent_find(kernels, std::greater_equal()), kernels.end());
}

TEST_F(Generating, ASlowReaderHoldsBackOnlyItsOwnSequence) {
  TokenSource source = in_process({.max_context = 1000, .streams = 1, .speculates = false});
  Completion slow = job([&](const Token& token) {
    if (token.position != 3) return;
    EXPECT_EQ(source.generate(job({}, 1)).size(), kTokens);
    EXPECT_LT(source.report().counts["computed_tokens"], 3 * kTokens);
  });
  slow.max_tokens = 500;
  const Ids tokens = source.generate(slow);
  slow.on_token = {};
  EXPECT_EQ(tokens, source.generate(slow));
}

TEST_F(Generating, BitsDependNeitherOnTheBatchNorOnTheCache) {
  constexpr int kStreams = 16;
  const auto completion = [](int index) {
    return Completion{
        long_prompt(1 + index * 37, index % 3), 24, {.temperature = 0.4 * (index % 3), .seed = 9}};
  };
  for (const char* placement : {"pipeline", "tensor"}) {
    TestCluster cluster(2);
    TokenSource source = on(cluster, {700, kStreams}, placement);
    std::latch ready(kStreams);
    std::vector<std::future<std::vector<double>>> together(kStreams);
    for (int index = 0; index < kStreams; ++index)
      together[index] = std::async(std::launch::async, [&, index] {
        ready.arrive_and_wait();
        return logprobs(source, completion(index));
      });

    // Its pages are its own, and the same workers' measured speeds give it the same shards.
    TokenSource cold = on(cluster, {.max_context = 700, .speculates = false}, placement);
    for (int index = kStreams; index-- > 0;)
      EXPECT_EQ(together[index].get(), logprobs(cold, completion(index))) << placement << index;
    EXPECT_GT(source.report().counts["cached_tokens"], 0);
    EXPECT_EQ(source.report().counts["pages_in_use"], 0);
  }
}

TEST_F(Generating, ScoringAPromptGivesTheBitsOfMakingIt) {
  TokenSource source = in_process({400});
  Completion making = {{5}, 300, {.temperature = 1}};
  Completion scoring = {.prompt = {5}, .max_tokens = 0, .scores_prompt = true};
  std::ranges::copy(source.generate(making), std::back_inserter(scoring.prompt));
  EXPECT_EQ(logprobs(source, scoring), logprobs(source, making));
}

TEST_F(Generating, ASecondTurnComputesAtMostAPageMoreThanWhatIsNew) {
  TokenSource source = in_process({.max_context = 1100, .speculates = false});
  Completion turn = {long_prompt(990, 0), 10};
  std::ranges::copy(source.generate(turn), std::back_inserter(turn.prompt));
  std::ranges::copy(long_prompt(20, 1), std::back_inserter(turn.prompt));
  turn.max_tokens = 1;
  const int64_t before = source.report().counts["computed_tokens"];
  int64_t cached = 0;
  turn.on_token = [&](const Token& token) { cached = token.cached_tokens; };
  const Ids second = source.generate(turn);
  const int64_t computed = source.report().counts["computed_tokens"] - before;
  EXPECT_LE(computed, 20 + kPageTokens);
  EXPECT_EQ(cached + computed, 1020);
  EXPECT_EQ(second, in_process({1100}).generate(turn));
}

TEST_F(Generating, ADraftModelChangesNoToken) {
  const Program other = exported_decoder("gpt2_legacy");
  const Completion completion = {long_prompt(100, 0), 100, {.temperature = 1, .seed = 3}};
  const Ids want = in_process({.max_context = 300, .speculates = false}).generate(completion);
  for (const Program* draft : {&other, &std::as_const(model_)}) {
    TokenSource source = in_process({300}, draft);
    EXPECT_EQ(source.generate(completion), want);
    std::map<std::string, int64_t> counts = source.report().counts;
    EXPECT_GT(counts[draft == &other ? "drafted_tokens" : "accepted_tokens"], 0);
  }
}

TEST_F(Generating, AMaskSeesEachTokenAndItsFailureIsItsOwn) {
  TokenSource source = in_process({64});
  Completion counting = job();
  counting.allow_tokens = [](std::span<const int64_t> made, std::span<uint32_t> allowed) {
    if (made.size() < 5) allowed[0] = 1U << (made.empty() ? 3 : made.back() + 2);
  };
  Ids read;
  counting.on_token = [&](const Token& token) { read.push_back(token.id); };
  EXPECT_EQ(outcome_of([&] { return std::to_string(source.generate(counting).size()); }),
            "no token is allowed at position 8");
  EXPECT_EQ(read, (Ids{3, 5, 7, 9, 11}));

  counting.allow_tokens = [](auto, auto) { throw std::range_error("no mask"); };
  EXPECT_THROW(source.generate(counting), std::range_error);
  EXPECT_EQ(source.generate(job()).size(), kTokens);
}

TEST_F(Generating, GoesOnWhenAWorkerComesBack) {
  Completion completion = job();
  completion.max_tokens = 100;
  const Ids want = in_process({128}).generate(completion);
  TestCluster cluster(2);
  TokenSource source = on(cluster, {.max_context = 128, .speculates = false});
  int64_t kernels_on_return = 0;
  completion.on_token = [&](const Token& token) {
    if (token.position == 10) cluster.network.cut_off("w1");
    if (token.position != 50) return;
    cluster.network.heal();
    EXPECT_TRUE(eventually([&] { return source.prepare()->addresses().size() == 2; }));
    kernels_on_return = source.report().workers[1].kernels_run;
  };
  EXPECT_EQ(source.generate(completion), want);
  EXPECT_GT(source.report().workers[1].kernels_run, kernels_on_return);
}

}  // namespace
}  // namespace troupe::core
