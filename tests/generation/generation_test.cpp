#include <future>

#include <gmock/gmock.h>

#include "formats/onnx/load.hpp"
#include "formats/onnx/lower.hpp"
#include "generation/token_source.hpp"
#include "tests/launcher/test_cluster.hpp"

namespace troupe::core {
namespace {

Program exported_decoder(std::string_view name) {
  return onnx::lower(
      onnx::load_model(std::filesystem::path(TROUPE_TEST_DATA) / "models" / name / "model.onnx"));
}

class Generating : public testing::Test {
 protected:
  static constexpr int64_t kTokens = 32;

  static Completion job(std::function<void(int64_t)> on_token = {}, uint64_t seed = 0) {
    return {{20, 203, 114}, kTokens, {.temperature = 1, .seed = seed}, {}, std::move(on_token)};
  }

  TokenSource in_process(int64_t streams) {
    return {model_, {.threads = 2, .cache = cache_.path()}, {64, streams}};
  }

  TokenSource on(TestCluster& cluster, int64_t streams) {
    return {model_,
            {.workers = cluster.addresses,
             .network = cluster.network.at("launcher"),
             .placement = Placement::parse("pipeline").value(),
             .cache = cache_.path()},
            {64, streams}};
  }

  ScratchFolder cache_;
  Program model_ = exported_decoder("llama_dynamo");
};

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

TEST_F(Generating, WaitsForItsReader) {
  TokenSource source = in_process(1);
  std::vector<int64_t> kernels;
  source.generate(job([&](int64_t) { kernels.push_back(source.report().workers[0].kernels_run); }));
  ASSERT_EQ(kernels.size(), kTokens);
  EXPECT_EQ(std::ranges::adjacent_find(kernels, std::greater_equal()), kernels.end());
}

TEST_F(Generating, EndsWhenItsReaderThrowsAndFreesItsStream) {
  TokenSource source = in_process(1);
  int64_t read = 0;
  const auto vanish = [&](int64_t) {
    if (++read == 3) throw std::range_error("gone");
  };
  EXPECT_THROW(source.generate(job(vanish)), std::range_error);
  EXPECT_EQ(read, 3);
  EXPECT_EQ(source.generate(job()).size(), kTokens);
}

TEST_F(Generating, WaitsForAStreamOnlyAsLongAsItMay) {
  TokenSource source = in_process(1);
  std::string outcome;
  source.generate(job([&](int64_t) {
    if (!outcome.empty()) return;
    outcome = outcome_of([&] {
      source.generate(job(), {.timeout = std::chrono::milliseconds(1)});
      return std::string("it ran");
    });
  }));
  EXPECT_THAT(outcome, testing::HasSubstr("timed out"));
}

TEST_F(Generating, KeepsStreamsApart) {
  TestCluster cluster(3);
  TokenSource source = on(cluster, 3);
  std::vector<std::future<std::vector<int64_t>>> streams(5);
  for (size_t seed = 0; seed < streams.size(); ++seed)
    streams[seed] =
        std::async(std::launch::async, [&, seed] { return source.generate(job({}, seed)); });
  for (size_t seed = 0; seed < streams.size(); ++seed)
    EXPECT_EQ(streams[seed].get(), source.generate(job({}, seed))) << seed;
}

TEST_F(Generating, GoesOnFromWhatWasSentWhenAWorkerIsLost) {
  const std::vector<int64_t> want = in_process(1).generate(job());
  for (const int64_t last_read : {int64_t{1}, kTokens / 2, kTokens}) {
    for (const std::string lost : {"w0", "w1", "w2"}) {
      std::atomic<int64_t> emits = 0;
      TestCluster cluster(3);
      cluster.network.on_send = [&](const auto&, const auto&, const message::Message& sent) {
        emits += static_cast<int>(std::holds_alternative<message::Emitted>(sent.body));
      };
      TokenSource source = on(cluster, 1);
      std::vector<int64_t> read;
      const auto on_token = [&](int64_t token) {
        read.push_back(token);
        if (std::ssize(read) == last_read) cluster.network.cut_off(lost);
      };
      EXPECT_EQ(source.generate(job(on_token)), want) << lost << " after " << last_read;
      EXPECT_EQ(read, want);
      EXPECT_LE(emits, kTokens + kLoopWindow) << "what was sent is not made again";
    }
  }
}

}  // namespace
}  // namespace troupe::core
