#include <cmath>
#include <numbers>

#include "compute/kernels/fourier.hpp"
#include "tests/support/operator_rows.hpp"

namespace troupe::core {
namespace {

TEST(FourierPlan, AgreesWithTheDefinitionAtEveryKindOfLength) {
  for (const int64_t length : {1, 2, 3, 4, 8, 20, 31, 37, 64, 74, 210, 257}) {
    const FourierPlan plan(length);
    std::vector<FourierPlan::Complex> signal(plan.room());
    for (int64_t i = 0; i < length; ++i) signal[i] = {std::sin(i * i), std::cos(3 * i)};
    std::vector<FourierPlan::Complex> spectrum = signal;
    plan.transform(spectrum.data());
    for (int64_t k = 0; k < length; ++k) {
      FourierPlan::Complex want;
      for (int64_t i = 0; i < length; ++i)
        want += signal[i] * std::polar(1.0, -2 * std::numbers::pi * k * i / length);
      ASSERT_LT(std::abs(spectrum[k] - want), 1e-9) << "bin " << k << " of " << length;
    }
  }
}

TEST(Signal, TransformsAndWeighs) {
  expect_computed({
      {"one side", "DFT onesided=1", {"f32[4,1]{1,2,3,4}"}, "f32[3,2]{10,0,-2,2,-2,0}"},
      {"and back", "DFT onesided=1 inverse=1", {"f32[3,2]{10,0,-2,2,-2,0}"}, "f32[4,1]{1,2,3,4}"},
      {"padded", "DFT-17", {"f32[1,1,1]{3}", "i32[]{2}"}, "f32[1,2,2]{3,0,3,0}"},
      {"the parts are no axis",
       "DFT",
       {"f32[1,2]{1,2}", "none", "i64[]{-1}"},
       "axis -1 holds the parts of a number"},
      {"three parts",
       "DFT",
       {"f32[1,3]{1,2,3}"},
       "the signal [1,3] does not end in an axis of 1 or 2 parts"},
      {"frames",
       "STFT",
       {"f32[1,3]{1,2,4}", "i64[]{1}", "f32[2]{1,2}"},
       "f32[1,2,2,2]{5,0,-3,0,10,0,-6,0}"},
      {"short signal",
       "STFT",
       {"f32[1,1,1]{1}", "i64[]{1}", "none", "i64[]{2}"},
       "the signal [1,1,1] holds no frame of length 2"},
      {"no step", "STFT", {"f32[1,1,1]{1}", "i64[]{0}"}, "frame_step is 0, which is below 1"},
      {"periodic", "HannWindow", {"i32[]{4}"}, "f32[4]{0,0.5,1,0.5}"},
      {"symmetric", "HannWindow periodic=0 output_datatype=11", {"i64[]{3}"}, "f64[3]{0,1,0}"},
      {"past Nyquist",
       "MelWeightMatrix",
       {"i32[]{2}", "i32[]{8}", "i32[]{100}", "f32[]{0}", "f32[]{900}"},
       "0 to 900 Hz is no range within half the sample rate of 100"},
  });
}

TEST(Signal, InfersSizes) {
  expect_inferred({
      {"symbols", "DFT", {"f32[b,n,1]"}, "f32[b,n,2]"},
      {"unknown axis", "DFT", {"f32[b,n,1]", "none", "i64[]"}, "f32[?,?,2]"},
      {"frames", "STFT", {"f32[b,400,1]", "i64[]{100}", "f32[200]"}, "f32[b,3,101,2]"},
  });
}

}  // namespace
}  // namespace troupe::core
