#include "compute/kernels/fourier.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <numbers>

namespace troupe::core {
namespace {

using Phasor = FourierPlan::Complex;

// A pass costs its radix for each number, so beyond this the chirp is cheaper.
constexpr int64_t kLargestRadix = 31;

// Without operator*'s care for infinities, which costs more than the product.
Phasor times(Phasor a, Phasor b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

Phasor quarter_turn_back(Phasor a) {
  return {a.imag(), -a.real()};
}

// exp(-2 pi i part / whole), exact at the quarters.
Phasor root_of_unity(int64_t part, int64_t whole) {
  Phasor root = std::polar(1.0, -std::numbers::pi / 2 * (4 * part % whole) / whole);
  for (int64_t quarter = 0; quarter < 4 * part / whole; ++quarter) root = quarter_turn_back(root);
  return root;
}

// One pass of Stockham's algorithm, which needs no reordering at the end. `done` is the product of
// the radices before this one.
struct StockhamPass {
  int64_t length;
  int64_t done;
  const Phasor* roots;

  void of_four(const Phasor* from, Phasor* to) const {
    const int64_t gap = length / 4;
    for (int64_t base = 0; base < gap; base += done) {
      for (int64_t i = 0; i < done; ++i) {
        const Phasor* x = from + base + i;
        Phasor* y = to + 4 * base + i;
        const Phasor even_sum = x[0] + x[2 * gap];
        const Phasor even_difference = x[0] - x[2 * gap];
        const Phasor odd_sum = x[gap] + x[3 * gap];
        const Phasor odd_difference = quarter_turn_back(x[gap] - x[3 * gap]);
        y[0] = even_sum + odd_sum;
        y[done] = times(even_difference + odd_difference, roots[base]);
        y[2 * done] = times(even_sum - odd_sum, roots[2 * base]);
        y[3 * done] = times(even_difference - odd_difference, roots[3 * base]);
      }
    }
  }

  void of_any(int64_t radix, const Phasor* from, Phasor* to) const {
    const int64_t gap = length / radix;
    for (int64_t k = 0; k < radix; ++k) {
      std::array<Phasor, kLargestRadix> factors;
      for (int64_t j = 1; j < radix; ++j) factors[j] = roots[j * k % radix * gap];
      for (int64_t base = 0; base < gap; base += done) {
        for (int64_t i = 0; i < done; ++i) {
          const Phasor* x = from + base + i;
          Phasor sum = x[0];
          for (int64_t j = 1; j < radix; ++j) sum += times(x[j * gap], factors[j]);
          to[radix * base + k * done + i] = times(sum, roots[k * base]);
        }
      }
    }
  }
};

}  // namespace

FourierPlan::FourierPlan(int64_t length) : length_(length), roots_(kComplex128, {length}) {
  int64_t rest = length;
  for (; rest % 4 == 0; rest /= 4) radices_.push_back(4);
  for (int64_t radix = 2; radix <= kLargestRadix; ++radix)
    for (; rest % radix == 0; rest /= radix) radices_.push_back(radix);
  if (rest > 1) {
    prepare_chirp();
    return;
  }
  for (int64_t i = 0; i < length; ++i) roots_.mutable_data<Complex>()[i] = root_of_unity(i, length);
}

void FourierPlan::transform(Complex* numbers) const {
  if (padded_)
    transform_by_chirp(numbers);
  else
    transform_by_radices(numbers);
}

void FourierPlan::transform_by_radices(Complex* numbers) const {
  Complex* from = numbers;
  Complex* to = numbers + length_;
  StockhamPass pass = {length_, 1, roots_.data<Complex>()};
  for (const int64_t radix : radices_) {
    if (radix == 4)
      pass.of_four(from, to);
    else
      pass.of_any(radix, from, to);
    pass.done *= radix;
    std::swap(from, to);
  }
  if (from != numbers) std::copy_n(from, length_, numbers);
}

// Bluestein's algorithm: the transform is a convolution with a chirp, which may be padded to a
// length that is easy.
void FourierPlan::prepare_chirp() {
  const auto padded = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * length_ - 1)));
  padded_ = std::make_unique<FourierPlan>(padded);
  chirp_spectrum_ = Tensor::zeros(kComplex128, {padded_->room()});
  Complex* chirp = roots_.mutable_data<Complex>();
  Complex* filter = chirp_spectrum_.mutable_data<Complex>();
  int64_t square = 0;  // of i, modulo twice the length
  for (int64_t i = 0; i < length_; ++i) {
    chirp[i] = root_of_unity(square, 2 * length_);
    filter[i] = std::conj(chirp[i]) / static_cast<double>(padded);
    filter[(padded - i) % padded] = filter[i];
    square = (square + 2 * i + 1) % (2 * length_);
  }
  padded_->transform(filter);
}

void FourierPlan::transform_by_chirp(Complex* numbers) const {
  const Complex* chirp = roots_.data<Complex>();
  const Complex* filter = chirp_spectrum_.data<Complex>();
  const int64_t padded = padded_->length_;
  for (int64_t i = 0; i < length_; ++i) numbers[i] = times(numbers[i], chirp[i]);
  std::fill(numbers + length_, numbers + padded, Complex());
  padded_->transform(numbers);
  // Between two conjugations, the forward transform is the inverse one.
  for (int64_t i = 0; i < padded; ++i) numbers[i] = std::conj(times(numbers[i], filter[i]));
  padded_->transform(numbers);
  for (int64_t i = 0; i < length_; ++i) numbers[i] = times(std::conj(numbers[i]), chirp[i]);
}

}  // namespace troupe::core
