// The tiles that a band of rounded rows goes through.

#if defined(TROUPE_BAND_TILES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TROUPE_BAND_TILES_INL
#undef TROUPE_BAND_TILES_INL
#else
#define TROUPE_BAND_TILES_INL
#endif

#include <hwy/highway.h>

#include "compute/kernels/code_products.hpp"
#include "compute/kernels/panel_streams-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE::streams {

inline constexpr int kVectorsAtOnce = 2;
using BandTile = Tile<kVectorsAtOnce>;

// What the epilogue will need of a tile's columns.
HWY_INLINE void fetch_outputs(const Product& band, const BandTile& tile) {
  for (const float* data :
       {static_cast<const float*>(band.out), band.epilogue.residual, band.epilogue.gate})
    for (int64_t row = 0; data != nullptr && row < band.rows; ++row)
      TROUPE_UNROLLED(panel, BandTile::kPanels)
  __builtin_prefetch(data + row * band.out_stride + tile.column(panel * kVectorsInPanel));
}

// Calls sum(tile, first vector) until all columns are covered.
template <class Sum>
HWY_INLINE void for_each_tile(const Product& band, Lookahead lookahead, const Sum& sum) {
  const int64_t panels = panel_count(band.columns);
  const int64_t panel_bytes = band.narrow_right.layout.panel_bytes();
  for (int64_t index = 0; index < BandTile::count(panels); ++index) {
    const BandTile tile(band.narrow_right.data, panel_bytes, panels, index);
    // A single band is bound by memory, and its few outputs are in a cache.
    if (lookahead.slowness > 0) fetch_outputs(band, tile);
    for (int vector = 0; vector < BandTile::kVectors; vector += kVectorsAtOnce) sum(tile, vector);
  }
}

// Into rows of whole panels.
template <int kRows>
HWY_INLINE void store_band(const Vector (&sums)[kRows][kVectorsAtOnce], const Product& band,
                           const BandTile& tile, int first_vector, float* to) {
  const int64_t rows = band.rows;
  const int64_t stride = panel_count(band.columns) * kPanelWidth;
  TROUPE_UNROLLED(r, kRows) {
    if (r >= rows) break;
    TROUPE_UNROLLED(v, kVectorsAtOnce)
    hn::StoreU(sums[r][v], Tag(), to + r * stride + tile.column(first_vector + v));
  }
}

}  // namespace troupe::core::HWY_NAMESPACE::streams
HWY_AFTER_NAMESPACE();

#endif
