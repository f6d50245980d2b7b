// DFT and STFT. A signal's last axis holds a real number, or the two parts of a complex one.

#include <algorithm>
#include <cmath>

#include "base/numbers.hpp"
#include "base/type_dispatch.hpp"
#include "compute/kernels/fourier.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

using Samples = std::span<FourierPlan::Complex>;

// `first` and `stride` count whole samples.
void read_samples(const Tensor& signal, int64_t first, int64_t stride, Samples samples) {
  const int64_t parts = signal.dim(-1);
  with_float_type(signal.type(), [&]<class T>() {
    for (size_t i = 0; i < samples.size(); ++i) {
      const T* from = signal.data<T>() + (first + i * stride) * parts;
      samples[i] = {from[0], parts == 2 ? from[1] : 0};
    }
  });
}

void write_samples(Samples samples, Tensor& signal, int64_t first, int64_t stride) {
  const int64_t parts = signal.dim(-1);
  with_float_type(signal.type(), [&]<class T>() {
    for (size_t i = 0; i < samples.size(); ++i) {
      T* to = signal.mutable_data<T>() + (first + i * stride) * parts;
      to[0] = samples[i].real();
      if (parts == 2) to[1] = samples[i].imag();
    }
  });
}

double transform_cost(double length) {
  constexpr double kCostPerButterfly = 20;
  return kCostPerButterfly * length * std::log2(length + 1);
}

// Transforms `count` signals, each of which `read` supplies and `write` takes away.
void transform_each(int64_t count, int64_t length, FunctionRef<void(int64_t, Samples)> read,
                    FunctionRef<void(int64_t, Samples)> write) {
  const FourierPlan plan(length);
  parallel_for(count, transform_cost(length), [&](int64_t begin, int64_t end) {
    Tensor room(kComplex128, {plan.room()});
    const Samples samples = room.mutable_elements<FourierPlan::Complex>().first(length);
    for (int64_t i = begin; i < end; ++i) {
      read(i, samples);
      plan.transform(samples.data());
      write(i, samples);
    }
  });
}

void expect_real_or_complex(const SymbolicShape& shape) {
  if (shape.rank() < 2 || (differ(shape[-1], 1) && differ(shape[-1], 2)))
    throw ModelError("the signal {} does not end in an axis of 1 or 2 parts", shape);
}

Dim one_side_of(const Dim& length) {
  return floor_div(length, Dim(2)) + 1;
}

class Dft final : public Op {
 public:
  explicit Dft(const Operation& operation)
      : axis_(operation.version < 20 ? operation.integer("axis", 1) : -2),
        inverse_(operation.flag("inverse")),
        one_sided_(operation.flag("onesided")) {}

  Facts infer(InputFacts in) const override {
    const Fact& x = in[0];
    require_float(x, "the signal");
    if (!x.shape.has_rank()) return {{x.type}};
    expect_real_or_complex(x.shape);
    const int64_t rank = x.shape.rank();
    const Dim given_axis = in.has(2) ? count_in(in[2], "the axis", -rank) : axis_;
    Dims dims = given_axis.is_constant() ? x.shape.dims() : Dims(rank);
    dims.back() = makes_real() ? 1 : 2;
    if (!given_axis.is_constant()) return {{x.type, dims}};

    const int64_t axis = normalize_axis(given_axis.constant(), rank);
    if (axis == rank - 1) throw ModelError("axis {} holds the parts of a number", given_axis);
    Dim length = makes_real() ? (dims[axis] - 1) * 2 : dims[axis];
    if (in.has(1)) length = count_in(in[1], "dft_length", 1);
    if (at_most(length, 0)) throw ModelError("the signal {} is too short", x.shape);
    dims[axis] = one_sided_ && !inverse_ ? one_side_of(length) : length;
    return {{x.type, dims}};
  }

  void run(Inputs in, Outputs out) const override {
    const Tensor& x = in[0];
    Tensor& y = out[0];
    const int64_t axis = normalize_axis(in.has(2) ? to_integer(in[2]) : axis_, x.rank());
    const int64_t stride = x.shape().product(axis + 1, x.rank() - 1);
    const int64_t length = in.has(1) ? to_integer(in[1]) : (inverse_ ? y : x).dim(axis);
    const int64_t given = std::min(x.dim(axis), makes_real() ? length / 2 + 1 : length);
    const auto start = [&](const Tensor& signal, int64_t row) {
      return row / stride * signal.dim(axis) * stride + row % stride;
    };
    const auto read = [&](int64_t row, Samples samples) {
      read_samples(x, start(x, row), stride, samples.first(given));
      std::ranges::fill(samples.subspan(given), FourierPlan::Complex());
      if (makes_real())
        for (int64_t i = length / 2 + 1; i < length; ++i)
          samples[i] = std::conj(samples[length - i]);
    };
    const auto write = [&](int64_t row, Samples samples) {
      if (inverse_) {
        // The inverse is the forward transform, read backwards and scaled.
        std::ranges::reverse(samples.subspan(1));
        for (FourierPlan::Complex& sample : samples) sample /= static_cast<double>(length);
      }
      write_samples(samples.first(y.dim(axis)), y, start(y, row), stride);
    };
    transform_each(x.shape().product(0, axis) * stride, length, read, write);
  }

  double cost(InputFacts, std::span<const Fact> out) const override {
    return transform_cost(estimated_elements(out[0]) / 2);
  }

 private:
  bool makes_real() const { return inverse_ && one_sided_; }

  int64_t axis_;
  bool inverse_;
  bool one_sided_;
};

class Stft final : public Op {
 public:
  explicit Stft(const Operation& operation) : one_sided_(operation.flag("onesided", true)) {}

  Facts infer(InputFacts in) const override {
    Fact x = {in[0].type, in[0].shape};
    require_float(x, "the signal");
    require_type(in[2], "the window", {x.type});
    if (x.shape.has_rank() && x.shape.rank() == 2) x.shape = Dims{x.shape[0], x.shape[1], 1};
    const Dims sizes = shape_of_rank(x, "the signal", 3).dims();
    expect_real_or_complex(sizes);
    const Dim step = count_in(in[1], "frame_step", 1);
    Dim length = in.has(2) ? shape_of_rank(in[2], "the window", 1)[0] : sizes[1];
    if (in.has(3)) {
      const Dim stated = count_in(in[3], "frame_length", 1);
      require_shape(in[2], "the window", {stated});
      length = in.has(2) ? better(stated, length) : stated;
    }
    if (length.is(0) || (sizes[1] - length).is_negative())
      throw ModelError("the signal {} holds no frame of length {}", in[0].shape, length);
    const Dim frames = floor_div(sizes[1] - length, step) + 1;
    return {{x.type, Dims{sizes[0], frames, one_sided_ ? one_side_of(length) : length, 2}}};
  }

  void run(Inputs in, Outputs out) const override {
    const Tensor x = in[0].rank() == 3 ? in[0] : in[0].reshaped({in[0].dim(0), in[0].dim(1), 1});
    const int64_t step = to_integer(in[1]);
    const std::vector<double> window = in.has(2) ? to_numbers(in[2]) : std::vector<double>();
    int64_t length = in.has(2) ? in[2].size() : x.dim(1);
    if (in.has(3)) length = to_integer(in[3]);
    const int64_t frames = out[0].dim(1);
    const int64_t bins = out[0].dim(2);
    const auto read = [&](int64_t frame, Samples samples) {
      read_samples(x, frame / frames * x.dim(1) + frame % frames * step, 1, samples);
      for (size_t i = 0; i < window.size(); ++i) samples[i] *= window[i];
    };
    const auto write = [&](int64_t frame, Samples samples) {
      write_samples(samples.first(bins), out[0], frame * bins, 1);
    };
    transform_each(x.dim(0) * frames, length, read, write);
  }

  double cost(InputFacts, std::span<const Fact> out) const override {
    return transform_cost(estimated_elements(out[0]) / 2);
  }

 private:
  bool one_sided_;
};

}  // namespace

void add_spectrum_ops(OpTable& table) {
  table.add<Dft>("DFT", {.since = 17, .inputs = {1, 3}, .traits = kWidens, .shape_inputs = {1, 2}});
  table.add<Stft>("STFT", {.since = 17,
                           .inputs = {2, 4},
                           .traits = kWidens,
                           .shape_inputs = {1, 3},
                           .note = "A real signal may lack its last axis, as PyTorch exports it."});
}

}  // namespace troupe::core
