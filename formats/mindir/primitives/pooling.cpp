// Pooling.

#include "base/rounding.hpp"
#include "formats/mindir/primitives/window.hpp"

namespace troupe::core::mindir {
namespace {

Attributes pooling_window(Site& site) {
  expect_channels_first(site);
  return {
      {"kernel_shape", spatial(site, site.attribute("kernel_size"))},
      {"strides", spatial(site, site.attribute("strides"))},
      {"ceil_mode", site.has_attribute("ceil_mode") ? site.attribute("ceil_mode").integer() : 0},
      padding_by_mode(site)};
}

// The padding of "same" does not count.
Term average_pool(Site& site) {
  constexpr int64_t kSame = 1;
  expect_supported(site[4].integer() == 0, "a format other than NCHW");
  return site.apply(
      "AveragePool", {site.input(0)},
      {{"kernel_shape", spatial(site, site[1])},
       {"strides", spatial(site, site[2])},
       {"auto_pad", std::string(site[3].integer() == kSame ? "SAME_UPPER" : "VALID")}});
}

Term average_pool_3d(Site& site) {
  Attributes window = pooling_window(site);
  const int64_t divisor = site.attribute("divisor_override").integer();
  const bool counts_padding = site.attribute("count_include_pad").flag();
  window["count_include_pad"] = int64_t{counts_padding || divisor != 0};
  const Operand mean = site.apply("AveragePool", {site.input(0)}, window);
  if (divisor == 0) return mean;
  expect_supported(!site.attribute("ceil_mode").flag(), "divisor_override with ceil_mode");
  double factor = 1.0 / static_cast<double>(divisor);
  for (const int64_t size : spatial(site, site.attribute("kernel_size")))
    factor *= static_cast<double>(size);
  return site.apply("Mul", {mean, site.number(factor)});
}

// The positions are a node of their own, which is dropped if nothing reads them. MindSpore counts
// them within each channel.
Term max_pool_with_positions(Site& site, const Term& kernel, const Integers& pads) {
  const Attributes window = {{"kernel_shape", spatial(site, kernel)},
                             {"strides", spatial(site, site.attribute("strides"))},
                             {"dilations", spatial(site, site.attribute("dilation"))},
                             {"ceil_mode", site.attribute("ceil_mode").integer()},
                             {"pads", on_both_sides(pads)}};
  const Operand x = site.input(0);
  const Operand positions = site.apply({"MaxPool", window, "", kNewestOpset, 2}, {x})[1];
  const Operand channel_size = reduce(site, "ReduceProd", shape_of(site, x, 2), nullptr, false);
  return Term::tuple(
      {site.apply("MaxPool", {x}, window),
       site.cast(site.apply("Mod", {positions, channel_size}), site.last_result().element)});
}

// As mint has it: the kernel, the strides and the padding are the next inputs.
Attributes window_by_inputs(Site& site, const Term& ceil_mode) {
  return {{"kernel_shape", spatial(site, site[1])},
          {"strides", spatial(site, site[2].is_none() ? site[1] : site[2])},
          {"pads", on_both_sides(spatial(site, site[3]))},
          {"ceil_mode", ceil_mode.integer()}};
}

Term max_pool_by_inputs(Site& site) {
  Attributes window = window_by_inputs(site, site[5]);
  window["dilations"] = spatial(site, site[4]);
  return first_of_several(site, {site.apply("MaxPool", {site.input(0)}, window)});
}

Term average_pool_by_inputs(Site& site) {
  expect_supported(site[6].is_none(), "divisor_override");
  Attributes window = window_by_inputs(site, site[4]);
  window["count_include_pad"] = site[5].integer();
  return site.apply("AveragePool", {site.input(0)}, window);
}

// The windows of one axis differ in size, so each is reduced alone.
Operand pool_axis_adaptively(Site& site, const Operand& x, int64_t axis, const char* reduction) {
  constexpr int64_t kMostWindows = 4096;
  const int64_t count = known_size(site.first_result().shape, axis);
  if (count == 1) return reduce(site, reduction, x, constant(Integers{axis}), true);
  const int64_t size = known_size(site[0].shape, axis);
  if (size == count) return x;
  expect_supported(count <= kMostWindows && size <= INT32_MAX, "so large an output");
  Operands windows;
  for (int64_t i = 0; i < count; ++i) {
    const Operand window = slice(site, x, axis, i * size / count, divide_up((i + 1) * size, count));
    windows.push_back(reduce(site, reduction, window, constant(Integers{axis}), true));
  }
  return concat(site, std::move(windows), axis);
}

Operand pool_adaptively(Site& site, int64_t axis_count, const char* reduction, const char* global) {
  const SymbolicShape& pooled = site.first_result().shape;
  const bool has_batch = pooled.has_rank() && pooled.rank() == axis_count + 2;
  if (has_batch && pooled.product(2, pooled.rank()).is(1))
    return site.apply(global, {site.input(0)});
  Operand x = site.input(0);
  for (int64_t axis = -axis_count; axis < 0; ++axis)
    x = pool_axis_adaptively(site, x, axis, reduction);
  return x;
}

PrimitiveLowering adaptive_average(int64_t axis_count) {
  return [=](Site& site) {
    return pool_adaptively(site, axis_count, "ReduceMean", "GlobalAveragePool");
  };
}

}  // namespace

void add_pooling_primitives(PrimitiveTable& table) {
  table.add({"MaxPool", "MaxPool3D"}, [](Site& site) {
    return site.apply("MaxPool", {site.input(0)}, pooling_window(site));
  });
  table.add({"MaxPool3DWithArgmax"}, [](Site& site) {
    return max_pool_with_positions(site, site.attribute("ksize"),
                                   spatial(site, site.attribute("pads")));
  });
  table.add({"MaxPoolWithArgmaxV2"}, [](Site& site) {
    return max_pool_with_positions(site, site.attribute("kernel_size"),
                                   spatial(site, site.attribute("pads")));
  });
  table.add({"MaxPoolWithMask", "MaxPoolWithIndices"}, max_pool_by_inputs);
  table.add({"AvgPool2D", "AvgPool3DExt"}, average_pool_by_inputs);
  table.add({"AvgPool"}, average_pool);
  table.add({"AvgPool3D"}, average_pool_3d);
  table.add({"AdaptiveAvgPool1D"}, adaptive_average(1));
  table.add({"AdaptiveAvgPool2D", "AdaptiveAvgPool2DExt"}, adaptive_average(2));
  table.add({"AdaptiveAvgPool3D", "AdaptiveAvgPool3DExt"}, adaptive_average(3));
  table.add({"AdaptiveMaxPool2D"}, [](Site& site) {
    return first_of_several(site, {pool_adaptively(site, 2, "ReduceMax", "GlobalMaxPool")});
  });
}

}  // namespace troupe::core::mindir
