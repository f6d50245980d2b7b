// Adds overlapping blocks back into the image that they were cut from.

#include <algorithm>

#include "base/numbers.hpp"
#include "base/type_dispatch.hpp"
#include "compute/kernels/convert.hpp"
#include "compute/kernels/unfolding.hpp"
#include "compute/kernels/window_rule.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/arguments.hpp"
#include "compute/ops/checks.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

class Col2Im final : public Op {
 public:
  explicit Col2Im(const Operation& operation) : rule_(operation) {}

  Facts infer(InputFacts in) const override {
    require_number(in[0]);
    const SymbolicShape x = shape_of_rank(in[0], "input", 3);
    const std::optional<Dims> image = listed_sizes(in[1], "image_shape");
    const std::optional<Dims> block = listed_sizes(in[2], "block_shape");
    if (!image) return {{in[0].type}};
    if (image->empty() || std::ssize(*image) + 2 > Shape::kMaxRank)
      throw ModelError("an image cannot have {} spatial axes", image->size());
    if (!block) return {{in[0].type, ImageDims{x[0], Dim::unknown(), *image}.shape()}};

    const Dim blocks = SymbolicShape(rule_.output_sizes(*image, *block)).element_count();
    const Dim taps = SymbolicShape(*block).element_count();
    const Dim channels = floor_div(x[1], taps);
    const bool overflows =
        blocks.is_unknown() && SymbolicShape(*image).concrete() && SymbolicShape(*block).concrete();
    if (overflows || differ(x[2], blocks) || differ(x[1], channels * taps))
      throw ModelError("input {} does not hold {} blocks of {}", x, blocks, SymbolicShape(*block));
    return {{in[0].type, ImageDims{x[0], channels, *image}.shape()}};
  }

  void run(Inputs in, Outputs out) const override {
    const ElementType type = is_float(in[0].type()) ? in[0].type() : kFloat64;
    const Tensor x = converted(in[0], type);
    Tensor y = type == out[0].type() ? out[0] : Tensor(type, out[0].shape());
    std::fill_n(y.mutable_data(), y.byte_size(), std::byte{0});
    if (x.size() > 0) fold(rule_.place(to_integers(in[1]), to_integers(in[2])), x, y);
    if (type != out[0].type()) convert(y, out[0]);
  }

 private:
  static void fold(const Window& window, const Tensor& x, Tensor& y) {
    const Unfolding unfolding(window, {0, window.output_size()});
    const int64_t matrix = window.kernel_size() * window.output_size();
    with_float_type(x.type(), [&]<class T>() {
      parallel_for(x.size() / matrix, matrix, [&](int64_t begin, int64_t end) {
        for (int64_t plane = begin; plane < end; ++plane)
          unfolding.fold(x.data<T>() + plane * matrix,
                         y.mutable_data<T>() + plane * window.input_size());
      });
    });
  }

  WindowRule rule_;
};

}  // namespace

void add_col2im_ops(OpTable& table) {
  table.add<Col2Im>("Col2Im", {.since = 18,
                               .inputs = {3, 3},
                               .traits = kWidens,
                               .shape_inputs = {1, 2},
                               .note = "Real numbers only; integers are summed in float64."});
}

}  // namespace troupe::core
