#include <gtest/gtest.h>

#include "tests/analysis/rewriting.hpp"

namespace troupe::core {
namespace {

TEST(PackRecurrentWeights, TakesLayersWhoseTwoMatricesAreConstant) {
  constexpr GraphHead kHead = {
      R"((float[t,b,3] x, float[1,5,3] w1, float[1,5,5] wr1, float[2,15,3] w3, float[2,15,5] wr3,
          float[2,30] wbias, float[1,20,3] w4, float[1,20,5] wr4, float[1,5,5] r,
          float16[t,b,3] half, float16[1,5,3] whalf, float16[1,5,5] wrhalf) => (y) {)"};
  kHead.expect_rewrites({
      {"plain", "y = RNN<layout=1>(x, w1, wr1)", "PackedRNN"},
      {"both ways", R"(y = GRU<direction="bidirectional">(x, w3, wr3, wbias))", "PackedGRU"},
      {"the last output", "all, h, y = LSTM<clip=0.5>(x, w4, wr4)", "PackedLSTM"},
      {"R is an input", "y = RNN(x, w1, r)", "RNN"},
      {"float16", "y = RNN(half, whalf, wrhalf)", "RNN"},
  });
}

TEST(PackIntegerWeights, TakesProductsWithAConstantMatrix) {
  constexpr GraphHead kHead = {
      R"((uint8[b,s,9] x, int8[9,70] w, uint8[9,70] wu, uint8[70] wzeros, int8[1,9,70] wbatch,
          int8[9,70] m) => (y) <float scale = {0.5}, uint8 zero = {3}> {)"};
  kHead.expect_rewrites({
      {"signed", "y = MatMulInteger(x, w, zero)", "PackedMatMulInteger"},
      {"with scales", "y = QLinearMatMul(x, scale, zero, wu, scale, wzeros, scale, zero)",
       "PackedQLinearMatMul"},
      {"a batch", "y = MatMulInteger(x, wbatch)", "MatMulInteger"},
      {"an input", "y = MatMulInteger(x, m)", "MatMulInteger"},
  });
}

TEST(RemoveDropout, LeavesWhatMayTrain) {
  constexpr GraphHead kHead = {
      "(float[b,4] x, bool mode) => (y) <float ratio = {0.5}, bool off = {0}, bool on = {1}> {"};
  kHead.expect_rewrites({
      {"no mode", "d = Dropout(x) y = Softmax(d)", "Softmax"},
      {"mode is off", "d = Dropout(x, ratio, off) y = Softmax(d)", "Softmax"},
      {"mode is on", "y = Dropout<seed=1>(x, ratio, on)", "Dropout"},
      {"mode is an input", "y = Dropout<seed=1>(x, ratio, mode)", "Dropout"},
      {"the mask is read", "d, y = Dropout(x)", "Dropout"},
  });
}

}  // namespace
}  // namespace troupe::core
