// A depthwise convolution along time that carries its last inputs from one call to the next.

#include <algorithm>

#include "base/type_dispatch.hpp"
#include "compute/kernels/activation.hpp"
#include "compute/kernels/strips.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"
#include "compute/ops/floats_or_null.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

// One channel. Its signal is the `taps - 1` elements of `past`, or zeros, followed by x.
struct CausalChannel {
  int64_t taps;
  int64_t length;
  const float* past;
  const float* x;

  float at(int64_t time) const {
    if (time >= taps - 1) return x[time - (taps - 1)];
    return past != nullptr ? past[time] : 0;
  }

  void convolve(const StripLoops<float>& loops, const float* weights, float bias, float* y) const {
    const int64_t head = std::min(taps - 1, length);  // the outputs that read the past
    for (int64_t out = 0; out < head; ++out) {
      float sum = bias;
      for (int64_t tap = 0; tap < taps; ++tap) sum += weights[tap] * at(out + tap);
      y[out] = sum;
    }
    if (head == length) return;
    loops.scale(x, weights[0], bias, y + head, length - head);
    for (int64_t tap = 1; tap < taps; ++tap)
      loops.add_scaled(x + tap, weights[tap], y + head, length - head);
  }
};

class CausalConvWithState final : public Op {
 public:
  explicit CausalConvWithState(const Operation& operation)
      : silu_(operation.choice("activation", {"none", "silu", "swish"}) != 0) {}

  Facts infer(InputFacts in) const override {
    require_float_inputs(in, {1, 2, 3});
    if (in[0].type == kFloat64) refuse_type(kFloat64);
    const SymbolicShape x = shape_of_rank(in[0], "input", 3);
    const Dim taps = shape_of_rank(in[1], "weight", 3)[2];
    if (taps.is(0)) throw ModelError("weight {} has no taps", in[1].shape);
    const Dims state = {x[0], x[1], taps - 1};
    require_shape(in[1], "weight", {x[1], 1, taps});
    require_shape(in[2], "bias", {x[1]});
    require_shape(in[3], "past_state", state);
    return {{in[0].type, x}, {in[0].type, state}};
  }

  void run(Inputs in, Outputs out) const override {
    const int64_t channels = in[0].dim(1);
    const int64_t length = in[0].dim(2);
    const int64_t taps = in[1].dim(2);
    const float* bias = floats_or_null(in[2]);
    const float* past = floats_or_null(in[3]);
    float* y = out[0].mutable_data<float>();
    float* present = out.size() > 1 ? out[1].mutable_data<float>() : nullptr;
    const StripLoops<float> loops = strip_loops<float>();
    const double cost = 2.0 * taps * (length + 1);
    parallel_for(in[0].dim(0) * channels, cost, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const CausalChannel signal = {taps, length,
                                      past != nullptr ? past + row * (taps - 1) : nullptr,
                                      in[0].data<float>() + row * length};
        const int64_t channel = row % channels;
        signal.convolve(loops, in[1].data<float>() + channel * taps,
                        bias != nullptr ? bias[channel] : 0, y + row * length);
        for (int64_t i = 0; present != nullptr && i < taps - 1; ++i)
          present[row * (taps - 1) + i] = signal.at(length + i);
      }
      if (silu_) activate(Activation::kSilu, {y + begin * length, y + end * length});
    });
  }

 private:
  bool silu_;
};

}  // namespace

void add_causal_conv_ops(OpTable& table) {
  table.add<CausalConvWithState>("CausalConvWithState",
                                 {.since = 27, .inputs = {2, 4}, .traits = kWidens});
}

}  // namespace troupe::core
