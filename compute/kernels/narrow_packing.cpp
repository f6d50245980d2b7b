#include "compute/kernels/narrow_packing.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "compute/kernels/block_fitting.hpp"
#include "compute/kernels/block_panels.hpp"
#include "compute/kernels/convert.hpp"
#include "compute/kernels/gemm_strip.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

constexpr int64_t kPackedLineBytes = PanelLayout::kLineBytes;

template <class T>
MatrixView<T> columns_from(const Tensor& matrix, bool transposed, int64_t first) {
  const MatrixView<T> view = {matrix.data<T>(), matrix.dim(1)};
  return (transposed ? view.transposed() : view).from(0, first);
}

// In the matrix's own type, of 16 or 32 bits.
Tensor one_panel(const Tensor& matrix, bool transposed, int64_t first, int64_t width) {
  const int64_t depth = matrix.dim(transposed ? 1 : 0);
  Tensor panel = Tensor::zeros(matrix.type(), {depth, kPanelWidth});
  if (matrix.type() == kFloat32) {
    pack_panels(columns_from<float>(matrix, transposed, first), depth, width,
                panel.mutable_data<float>());
    return panel;
  }
  const MatrixView<uint16_t> view = columns_from<uint16_t>(matrix, transposed, first);
  auto* to = panel.mutable_data<uint16_t>();
  for (int64_t step = 0; step < depth; ++step)
    for (int64_t column = 0; column < width; ++column)
      std::memcpy(to + step * kPanelWidth + column, view.at(step, column), sizeof(uint16_t));
  return panel;
}

float zero_of(const QuantizedColumns& matrix, int64_t column, int64_t block) {
  if (matrix.real_zeros != nullptr) return matrix.real_zeros[column * matrix.blocks + block];
  if (matrix.zeros == nullptr) return 1 << (matrix.bits - 1);
  return code_at(matrix.zeros + column * matrix.zero_bytes(), block, matrix.bits);
}

void dequantize_column(const QuantizedColumns& matrix, int64_t column, int64_t depth, float* to) {
  const uint8_t* codes = matrix.codes + column * matrix.column_bytes();
  for (int64_t step = 0; step < depth; ++step) {
    const int64_t block = step / matrix.block;
    to[step * kPanelWidth] = (code_at(codes, step, matrix.bits) - zero_of(matrix, column, block)) *
                             matrix.scales[column * matrix.blocks + block];
  }
}

// From consecutive codes to the order of PanelFormat::kPairedNibbles.
uint32_t paired_nibbles(uint32_t word) {
  const auto one_to_a_byte = [](uint32_t four) {
    four = (four | four << 8) & 0x00FF00FF;
    return (four | four << 4) & 0x0F0F0F0F;
  };
  return one_to_a_byte(word & UINT16_MAX) | one_to_a_byte(word >> 16) << 4;
}

void copy_column(const QuantizedColumns& matrix, int64_t column, const PanelLayout& layout,
                 int64_t lane, std::byte* to) {
  const uint8_t* codes = matrix.codes + column * matrix.column_bytes();
  const int per_word = 32 / layout.code_bits();
  for (int64_t step = 0; step < layout.depth; to += layout.block_bytes()) {
    const int64_t block = step / matrix.block;
    const float zero = zero_of(matrix, column, block);
    std::byte* zeros = to + layout.zeros_offset();
    if (layout.real_zeros)
      std::memcpy(zeros + lane * sizeof zero, &zero, sizeof zero);
    else
      zeros[lane] = static_cast<std::byte>(static_cast<int>(zero));
    std::byte* at = to + lane * sizeof(float);
    std::memcpy(at, matrix.scales + column * matrix.blocks + block, sizeof(float));
    for (at += kPackedLineBytes; at < zeros; at += kPackedLineBytes, step += per_word) {
      uint32_t word = 0;
      if (matrix.bits == layout.code_bits())
        std::memcpy(&word, codes + step * matrix.bits / 8, sizeof word);
      else
        for (int i = 0; i < per_word; ++i)
          word |= code_at(codes, step + i, matrix.bits) << i * layout.code_bits();
      if (layout.format == PanelFormat::kPairedNibbles) word = paired_nibbles(word);
      std::memcpy(at, &word, sizeof word);
    }
  }
}

}  // namespace

void for_each_panel(int64_t columns, Tensor& packed,
                    FunctionRef<void(int64_t, int64_t, std::byte*)> pack) {
  const PanelLayout layout = PackedPanels::of(packed).layout;
  parallel_for(panel_count(columns), layout.depth * kPanelWidth, [&](int64_t begin, int64_t end) {
    for (int64_t panel = begin; panel < end; ++panel)
      pack(panel * kPanelWidth, std::min(kPanelWidth, columns - panel * kPanelWidth),
           packed.mutable_data() + panel * layout.panel_bytes());
  });
}

void pack_columns(const Tensor& matrix, bool transposed, int64_t first, int64_t columns,
                  Tensor& packed) {
  const PanelLayout layout = PackedPanels::of(packed).layout;
  if (matrix.type() != kFloat32 &&
      (layout.format == PanelFormat::kFloats || size_of(matrix.type()) != sizeof(uint16_t)))
    return pack_columns(converted(matrix.aligned(), kFloat32), transposed, first, columns, packed);
  if (layout.format == PanelFormat::kFloats)
    return pack_matrix(columns_from<float>(matrix, transposed, first), layout.depth, columns,
                       packed.mutable_data<float>());

  ElementType wanted = layout.format == PanelFormat::kHalves ? kFloat16 : kBfloat16;
  if (layout.has_codes()) wanted = kFloat32;
  for_each_panel(columns, packed, [&](int64_t column, int64_t width, std::byte* to) {
    const Tensor panel = converted(one_panel(matrix, transposed, first + column, width), wanted);
    if (!layout.has_codes()) {
      std::ranges::copy(panel.bytes(), to);
      return;
    }
    for (int64_t step = 0; step < layout.depth; step += layout.block, to += layout.block_bytes())
      write_blocks(*layout.block_format,
                   fit_blocks(*layout.block_format, panel.data<float>() + step * kPanelWidth), to);
  });
}

void pack_columns(const QuantizedColumns& matrix, int64_t first, int64_t columns, Tensor& packed) {
  const PanelLayout layout = PackedPanels::of(packed).layout;
  for_each_panel(columns, packed, [&](int64_t column, int64_t width, std::byte* to) {
    if (width < kPanelWidth) std::memset(to, 0, layout.panel_bytes());
    for (int64_t lane = 0; lane < width; ++lane) {
      if (layout.has_codes())
        copy_column(matrix, first + column + lane, layout, lane, to);
      else
        dequantize_column(matrix, first + column + lane, layout.depth,
                          reinterpret_cast<float*>(to) + lane);
    }
  });
}

void pack_float8_columns(const Tensor& values, const Tensor& scales, int64_t block,
                         Tensor& packed) {
  constexpr uint8_t kNanBits = 0x7F;
  const PanelLayout layout = PackedPanels::of(packed).layout;
  for_each_panel(values.dim(0), packed, [&](int64_t column, int64_t width, std::byte* to) {
    if (width < kPanelWidth) std::memset(to, 0, layout.panel_bytes());
    for (int64_t step = 0; step < layout.depth; step += layout.block, to += layout.block_bytes()) {
      for (int64_t lane = 0; lane < width; ++lane) {
        const auto* from = values.data<uint8_t>() + (column + lane) * layout.depth + step;
        float scale = scales.data<float>()[(column + lane) * scales.dim(1) + step / block];
        for (int64_t i = 0; i < layout.block; ++i) {
          to[kPackedLineBytes + i * kPanelWidth + lane] = std::byte{from[i]};
          if ((from[i] & kNanBits) == kNanBits) scale = NAN;
        }
        std::memcpy(to + lane * sizeof scale, &scale, sizeof scale);
      }
    }
  });
}

}  // namespace troupe::core
