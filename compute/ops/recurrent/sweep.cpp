#include "compute/ops/recurrent/sweep.hpp"

#include <algorithm>
#include <functional>

#include "base/type_dispatch.hpp"
#include "compute/kernels/gemm.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

// A row of gates gives each one whole panels, so that one product makes several of them.
int64_t gate_pitch(int64_t hidden) {
  return panel_count(hidden) * kPanelWidth;
}

// One direction's W or R.
template <class T>
struct GateWeights {
  struct Gates {
    int64_t first;
    int64_t count;
  };

  const T* data;
  int64_t depth;
  int64_t hidden;
  bool shares_threads;
  bool is_recurrent = false;

  // out = left x gates + bias; without a bias, the product is added to `out`.
  void apply(Gates gates, int64_t rows, MatrixView<T> left, const T* bias, T* out,
             int64_t out_stride) const {
    const int64_t pitch = gate_pitch(hidden);
    if constexpr (std::is_same_v<T, float>) {
      const float* packed = data + gates.first * pitch * depth;
      const Product product = {
          .rows = rows,
          .depth = depth,
          .columns = gates.count * pitch,
          .left = left,
          .packed_right = packed,
          .out = out,
          .out_stride = out_stride,
          .epilogue = {.column_bias = bias, .residual = bias == nullptr ? out : nullptr},
          .next_packed_right = is_recurrent ? packed : nullptr};
      if (shares_threads)
        multiply(product);
      else
        multiply_on_this_thread(product);
    } else {
      Tensor sums(kTypeOf<T>, {rows, gates.count * hidden});
      multiply_plain<T>(rows, depth, gates.count * hidden, left,
                        {data + gates.first * hidden * depth, 1, depth}, sums.mutable_data<T>());
      for (int64_t part = 0; part < rows * gates.count; ++part) {
        const int64_t offset = part % gates.count * pitch;
        T* to = out + part / gates.count * out_stride + offset;
        const T* from = sums.data<T>() + part * hidden;
        std::transform(from, from + hidden, bias == nullptr ? to : bias + offset, to, std::plus());
      }
    }
  }
};

template <class T>
class Sweep {
 public:
  using enum RecurrentLayer::Input;

  Sweep(const RecurrentLayer& layer, int64_t direction, Inputs in, const Tensor& r)
      : layer_(layer),
        direction_(direction),
        in_(in),
        functions_(&layer.functions[direction * layer.functions.size() / layer.directions()]),
        steps_(in[kX].dim(layer.batch_first ? 1 : 0)),
        batch_(in[kX].dim(layer.batch_first ? 0 : 1)),
        hidden_(r.dim(std::is_same_v<T, float> ? 3 : 2)),
        pitch_(gate_pitch(hidden_)),
        width_(layer.gates() * pitch_),
        row_stride_(layer.batch_first ? steps_ * width_ : width_),
        recurrence_(weights_in(r, hidden_)),
        scratch_(Tensor::zeros(kTypeOf<T>, {layer.gates() + 1 + 3 * batch_, pitch_})),
        bias_(scratch_.mutable_data<T>()),
        candidate_bias_(bias_ + width_),
        hidden_state_(candidate_bias_ + pitch_),
        cell_state_(hidden_state_ + batch_ * pitch_),
        spare_(cell_state_ + batch_ * pitch_) {
    recurrence_.is_recurrent = true;
    merge_biases();
    load_state(in[kInitialHidden], hidden_state_);
    load_state(in[kInitialCell], cell_state_);
  }

  void run(const Tensor& w, Outputs out) {
    // The inputs' share of every step's gates is one large product.
    const int64_t features = in_[kX].dim(2);
    Tensor gates(kTypeOf<T>, {steps_, batch_, width_});
    weights_in(w, features)
        .apply({0, layer_.gates()}, steps_ * batch_, {in_[kX].template data<T>(), features}, bias_,
               gates.mutable_data<T>(), width_);
    const bool reverse = direction_ == 1 || layer_.direction == RecurrentLayer::Direction::kReverse;
    for (int64_t step = 0; step < steps_; ++step) {
      time_ = reverse ? steps_ - 1 - step : step;
      gates_ = gates.mutable_data<T>() + time_ * width_ * (layer_.batch_first ? 1 : batch_);
      advance();
      if (out.size() > 0) store_step(out[0]);
    }
    if (out.size() > 1) store_state(hidden_state_, out[1]);
    if (out.size() > 2) store_state(cell_state_, out[2]);
  }

 private:
  // What one sequence of the batch has at this step.
  struct Row {
    T* gates;
    T* hidden;
    T* cell;
    T* spare;
  };

  GateWeights<T> weights_in(const Tensor& weights, int64_t depth) const {
    return {weights.data<T>() + direction_ * weights.size() / layer_.directions(), depth, hidden_,
            available_threads() > layer_.directions()};
  }

  void merge_biases() {
    if (!in_.has(kBias)) return;
    const int64_t half = layer_.gates() * hidden_;
    for (int64_t gate = 0; gate < layer_.gates(); ++gate) {
      const T* of_input = in_[kBias].template data<T>() + direction_ * 2 * half + gate * hidden_;
      if (layer_.linear_before_reset && gate == 2) {
        std::copy_n(of_input, hidden_, bias_ + gate * pitch_);
        std::copy_n(of_input + half, hidden_, candidate_bias_);
      } else {
        combine_units(bias_ + gate * pitch_, hidden_, std::plus<T>(), of_input, of_input + half);
      }
    }
  }

  bool runs_at(int64_t row, int64_t time) const {
    return !in_.has(kLengths) || time < in_[kLengths].template data<int32_t>()[row];
  }

  int64_t state_offset(int64_t row) const {
    return hidden_ * (layer_.batch_first ? row * layer_.directions() + direction_
                                         : direction_ * batch_ + row);
  }

  void load_state(const Tensor& initial, T* state) const {
    for (int64_t row = 0; initial && row < batch_; ++row)
      if (runs_at(row, 0))
        std::copy_n(initial.data<T>() + state_offset(row), hidden_, state + row * pitch_);
  }

  void store_state(const T* state, Tensor& last) const {
    for (int64_t row = 0; row < batch_; ++row)
      std::copy_n(state + row * pitch_, hidden_, last.mutable_data<T>() + state_offset(row));
  }

  void store_step(Tensor& y) const {
    const int64_t directions = layer_.directions();
    for (int64_t row = 0; row < batch_; ++row) {
      const int64_t index = layer_.batch_first ? (row * steps_ + time_) * directions + direction_
                                               : (time_ * directions + direction_) * batch_ + row;
      T* to = y.mutable_data<T>() + index * hidden_;
      if (runs_at(row, time_))
        std::copy_n(hidden_state_ + row * pitch_, hidden_, to);
      else
        std::fill_n(to, hidden_, T{0});
    }
  }

  void for_running_rows(void (Sweep::*update)(const Row&) const) const {
    constexpr double kCostPerUnit = 8;
    parallel_for(batch_, kCostPerUnit * width_, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row)
        if (runs_at(row, time_))
          (this->*update)({gates_ + row * row_stride_, hidden_state_ + row * pitch_,
                           cell_state_ + row * pitch_, spare_ + row * pitch_});
    });
  }

  void advance() const {
    const MatrixView<T> state = {hidden_state_, pitch_};
    if (layer_.cell != RecurrentLayer::Cell::kGru) {
      recurrence_.apply({0, layer_.gates()}, batch_, state, nullptr, gates_, row_stride_);
      for_running_rows(layer_.cell == RecurrentLayer::Cell::kLstm ? &Sweep::update_lstm
                                                                  : &Sweep::update_plain);
      return;
    }
    recurrence_.apply({0, 2}, batch_, state, nullptr, gates_, row_stride_);
    if (layer_.linear_before_reset) {
      recurrence_.apply({2, 1}, batch_, state, candidate_bias_, spare_, pitch_);
    } else {
      for_running_rows(&Sweep::reset_gru);
      recurrence_.apply({2, 1}, batch_, {spare_, pitch_}, nullptr, gates_ + 2 * pitch_,
                        row_stride_);
    }
    for_running_rows(&Sweep::update_gru);
  }

  void add_product(T* sum, const T* a, const T* b) const {
    combine_units(sum, hidden_, [](T s, T x, T y) { return s + x * y; }, sum, a, b);
  }

  void update_plain(const Row& row) const {
    functions_[0].apply(row.gates, hidden_);
    std::copy_n(row.gates, hidden_, row.hidden);
  }

  void reset_gru(const Row& row) const {
    T* reset = row.gates + pitch_;
    functions_[0].apply(reset, hidden_);
    combine_units(row.spare, hidden_, std::multiplies<T>(), reset, row.hidden);
  }

  void update_gru(const Row& row) const {
    T* update = row.gates;
    T* reset = update + pitch_;
    T* candidate = reset + pitch_;
    if (layer_.linear_before_reset) {
      functions_[0].apply(reset, hidden_);
      add_product(candidate, reset, row.spare);
    }
    functions_[0].apply(update, hidden_);
    functions_[1].apply(candidate, hidden_);
    const auto blend = [](T keep, T fresh, T old) { return (1 - keep) * fresh + keep * old; };
    combine_units(row.hidden, hidden_, blend, update, candidate, row.hidden);
  }

  void open_lstm_gate(const Row& row, int64_t gate) const {
    T* units = row.gates + gate * pitch_;
    if (in_.has(kPeepholes))
      add_product(units, in_[kPeepholes].template data<T>() + (direction_ * 3 + gate) * hidden_,
                  row.cell);
    functions_[0].apply(units, hidden_);
  }

  void update_lstm(const Row& row) const {
    enum Gate { kInput, kOutput, kForget, kCandidate };
    const T* input = row.gates + kInput * pitch_;
    const T* output = row.gates + kOutput * pitch_;
    T* forget = row.gates + kForget * pitch_;
    T* candidate = row.gates + kCandidate * pitch_;
    open_lstm_gate(row, kInput);
    if (layer_.input_forget)
      combine_units(forget, hidden_, [](T admitted) { return 1 - admitted; }, input);
    else
      open_lstm_gate(row, kForget);
    functions_[1].apply(candidate, hidden_);
    combine_units(row.cell, hidden_, std::multiplies<T>(), row.cell, forget);
    add_product(row.cell, input, candidate);
    open_lstm_gate(row, kOutput);

    GateFunction squash = functions_[2];
    squash.clip = std::numeric_limits<float>::infinity();
    std::copy_n(row.cell, hidden_, row.hidden);
    squash.apply(row.hidden, hidden_);
    combine_units(row.hidden, hidden_, std::multiplies<T>(), row.hidden, output);
  }

  const RecurrentLayer& layer_;
  int64_t direction_;
  Inputs in_;
  const GateFunction* functions_;
  int64_t steps_;
  int64_t batch_;
  int64_t hidden_;
  int64_t pitch_;       // from one gate, or one row of a state, to the next
  int64_t width_;       // of a row of gates
  int64_t row_stride_;  // between the gates of two sequences at one step
  GateWeights<T> recurrence_;
  Tensor scratch_;
  T* bias_;
  T* candidate_bias_;  // the recurrent bias that GRU's reset gate scales
  T* hidden_state_;
  T* cell_state_;
  T* spare_;
  int64_t time_ = 0;
  T* gates_ = nullptr;  // at this time
};

}  // namespace

void pack_gates(const Tensor& weights, Tensor& packed) {
  if (packed.size() == 0) return;
  const int64_t hidden = weights.dim(1) / packed.dim(1);
  const int64_t depth = weights.dim(2);
  for (int64_t gate = 0; gate < packed.dim(0) * packed.dim(1); ++gate)
    pack_matrix({weights.data<float>() + gate * hidden * depth, 1, depth}, depth, hidden,
                packed.mutable_data<float>() + gate * packed_size(depth, hidden));
}

void sweep_direction(const RecurrentLayer& layer, int64_t direction, Inputs in, const Tensor& w,
                     const Tensor& r, Outputs out) {
  with_float_type(in[0].type(), [&]<class T>() { Sweep<T>(layer, direction, in, r).run(w, out); });
}

}  // namespace troupe::core
