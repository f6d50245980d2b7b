#include "compute/kernels/onednn_convolution.hpp"

#include <algorithm>
#include <unordered_map>

#include <oneapi/dnnl/dnnl.hpp>

#include "base/error.hpp"
#include "compute/parallel.hpp"

// From the OpenMP runtime that oneDNN is linked with. Its header belongs to one compiler.
extern "C" int omp_get_max_threads();
extern "C" void omp_set_num_threads(int count);

namespace troupe::core {
namespace {

using dnnl::memory;

// oneDNN sizes its work by the calling thread's OpenMP setting, both when it makes a primitive and
// when it runs one. Other users of OpenMP get their own setting back.
class WithoutOpenMp {
 public:
  WithoutOpenMp() : before_(omp_get_max_threads()) { omp_set_num_threads(1); }
  WithoutOpenMp(const WithoutOpenMp&) = delete;
  WithoutOpenMp& operator=(const WithoutOpenMp&) = delete;
  ~WithoutOpenMp() { omp_set_num_threads(before_); }

 private:
  int before_;
};

// One task's share: some whole groups of one image, or some filters of its only group.
struct FilterSlice {
  int64_t groups;
  int64_t channels;  // of one group
  int64_t filters;   // of one group
  const float* x;
  const float* weights;
  const float* bias;
  float* y;
};

memory::dims sizes_along(const Window& window, int64_t WindowAxis::* size,
                         memory::dims first = {}) {
  for (const WindowAxis& axis : window.axes) first.push_back(axis.*size);
  return first;
}

memory::desc row_major_layout(const memory::dims& dims) {
  const Shape strides = Shape(dims).strides();
  return {dims, memory::data_type::f32, memory::dims(strides.begin(), strides.end())};
}

memory::desc any_layout(const memory::desc& like) {
  return {like.dims(), memory::data_type::f32, memory::format_tag::any};
}

// oneDNN keeps the primitives that it has generated in a bounded cache of its own.
class OneDnnTask {
 public:
  void convolve(const Window& window, const FilterSlice& slice) {
    const int64_t filters = slice.groups * slice.filters;
    memory::dims filter_dims = {slice.filters, slice.channels};
    if (slice.groups > 1) filter_dims.insert(filter_dims.begin(), slice.groups);
    const memory x =
        wrap(sizes_along(window, &WindowAxis::input, {1, slice.groups * slice.channels}), slice.x);
    const memory weights =
        wrap(sizes_along(window, &WindowAxis::kernel, filter_dims), slice.weights);
    const memory y = wrap(sizes_along(window, &WindowAxis::output, {1, filters}), slice.y);
    const memory bias = slice.bias != nullptr ? wrap({filters}, slice.bias) : memory();

    memory::dims gaps = sizes_along(window, &WindowAxis::dilation);
    for (int64_t& gap : gaps) --gap;
    const dnnl::convolution_forward::primitive_desc plan(
        {dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_direct,
         any_layout(x.get_desc()), any_layout(weights.get_desc()),
         bias ? bias.get_desc() : memory::desc(), any_layout(y.get_desc()),
         sizes_along(window, &WindowAxis::stride), gaps,
         sizes_along(window, &WindowAxis::pad_begin), sizes_along(window, &WindowAxis::pad_end)},
        with_own_scratchpad(), engine());

    const memory result = plan.dst_desc() == y.get_desc() ? y : allocate(plan.dst_desc());
    std::unordered_map<int, memory> arguments = {
        {DNNL_ARG_SRC, in_layout(x, plan.src_desc())},
        {DNNL_ARG_WEIGHTS, in_layout(weights, plan.weights_desc())},
        {DNNL_ARG_DST, result},
        {DNNL_ARG_SCRATCHPAD, allocate(plan.scratchpad_desc())}};
    if (bias) arguments.emplace(DNNL_ARG_BIAS, bias);
    dnnl::convolution_forward(plan).execute(stream_, arguments);
    if (result != y) reorder(result, y);
    stream_.wait();
  }

 private:
  // Cached primitives are found by their engine, so there is only one.
  static const dnnl::engine& engine() {
    static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
    return cpu;
  }

  // Without this, a cached primitive could not run on two threads at once.
  static dnnl::primitive_attr with_own_scratchpad() {
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    return attributes;
  }

  static memory wrap(const memory::dims& dims, const float* data) {
    return {row_major_layout(dims), engine(), const_cast<float*>(data)};
  }

  memory allocate(const memory::desc& layout) {
    buffers_.push_back(Buffer::allocate(std::max<size_t>(layout.get_size(), 1)));
    return {layout, engine(), buffers_.back()->bytes().data()};
  }

  void reorder(const memory& from, const memory& to) {
    const dnnl::reorder::primitive_desc plan(from, to, with_own_scratchpad());
    dnnl::reorder(plan).execute(stream_, {{DNNL_ARG_FROM, from},
                                          {DNNL_ARG_TO, to},
                                          {DNNL_ARG_SCRATCHPAD, allocate(plan.scratchpad_desc())}});
  }

  memory in_layout(const memory& from, const memory::desc& layout) {
    if (from.get_desc() == layout) return from;
    memory to = allocate(layout);
    reorder(from, to);
    return to;
  }

  WithoutOpenMp serial_;
  dnnl::stream stream_{engine()};
  std::vector<std::shared_ptr<Buffer>> buffers_;
};

}  // namespace

bool suits_onednn(const Window& window, const Tensor& x, const Tensor& filters, const Tensor& y) {
  constexpr int64_t kMostAxes = 3;
  // Its kernels address an image with 32 bits, after padding the channels to a whole vector.
  constexpr int64_t kMostElements = int64_t{1} << 28;
  constexpr int64_t kMostPositions = int64_t{1} << 24;
  // Each filter is reordered on every call, which only many outputs pay for.
  constexpr int64_t kLeastPositions = 32;
  constexpr double kLeastProducts = 200'000;
  const bool is_ordinary = std::ranges::all_of(window.axes, [](const WindowAxis& axis) {
    return std::max(axis.pad_begin, axis.pad_end) < axis.extent() && axis.extent() <= axis.input &&
           std::max(axis.stride, axis.dilation) <= axis.input;
  });
  return x.type() == kFloat32 && window.rank() <= kMostAxes && is_ordinary &&
         !window.is_pointwise() &&
         std::max({x.size() / x.dim(0), y.size() / y.dim(0), filters.size()}) <= kMostElements &&
         std::max(window.input_size(), window.output_size()) <= kMostPositions &&
         window.output_size() >= kLeastPositions &&
         1.0 * filters.size() * window.output_size() >= kLeastProducts;
}

void convolve_with_onednn(const Window& window, int64_t groups, const Tensor& x,
                          const Tensor& filters, const Tensor& bias, Tensor& y) {
  constexpr int64_t kBlock = 16;  // channels that oneDNN keeps together
  const int64_t images = x.dim(0);
  const int64_t channels = filters.dim(1);
  const int64_t filter_count = filters.dim(0);
  const int64_t filter_size = filters.size() / filter_count;
  // What is shared out are groups if there are several, and else filters.
  const int64_t units = groups > 1 ? groups : filter_count;
  const int64_t unit_filters = filter_count / units;
  const int64_t blocks = (units + kBlock - 1) / kBlock;
  const int64_t slices = std::min(blocks, (available_threads() + images - 1) / images);

  const auto run_task = [&](int64_t task) {
    const int64_t image = task / slices;
    const int64_t first = task % slices * blocks / slices * kBlock;
    const int64_t count = std::min((task % slices + 1) * blocks / slices * kBlock, units) - first;
    const int64_t first_channel = image * x.dim(1) + (groups > 1 ? first * channels : 0);
    const int64_t first_filter = first * unit_filters;
    OneDnnTask().convolve(window,
                          {.groups = groups > 1 ? count : 1,
                           .channels = channels,
                           .filters = groups > 1 ? unit_filters : count,
                           .x = x.data<float>() + first_channel * window.input_size(),
                           .weights = filters.data<float>() + first_filter * filter_size,
                           .bias = bias ? bias.data<float>() + first_filter : nullptr,
                           .y = y.mutable_data<float>() +
                                (image * filter_count + first_filter) * window.output_size()});
  };
  try {
    const double cost = 2.0 * filters.size() * window.output_size() / slices;
    parallel_for(images * slices, cost, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) run_task(task);
    });
  } catch (const dnnl::error& error) {
    throw LimitError("oneDNN cannot convolve {} with {}: {}", x, filters, error.what());
  }
}

}  // namespace troupe::core
