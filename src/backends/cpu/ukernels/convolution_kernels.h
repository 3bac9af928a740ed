// The kernels that do a convolution in fewer operations than a plain product: a part of each KernelTable.
#pragma once

#include "backends/cpu/ukernels/matrix_kernels.h"

namespace hone::cpu {

/// The most inputs in one call of a product that skips zeros: the bits of a mask.
inline constexpr int kMostSparseDepth = 64;

/// The most panels that it takes side by side.
inline constexpr int kMostSparsePanels = 3;

/// Adds to each pixel's sums the rows of weights that its mask names, each times the pixel's float there.
struct SparseCall {
  const std::byte* const* pixels;
  /// In bytes from the pixel to the float of a mask's lowest bit.
  std::ptrdiff_t offset;
  const std::uint64_t* masks;
  int pixel_count;
  /// For each panel, rows of whole vectors, as are the lines of `addend`. Only the last panel may be narrow.
  const std::byte* weights[kMostSparsePanels];
  int channels;
  Source addend;
  Target output;
  FloatClamp clamp;
  /// What to fetch meanwhile, for each panel.
  const std::byte* upcoming[kMostSparsePanels];
  std::size_t upcoming_bytes;
};

/// A range of a pixel's floats.
struct SparseBlock {
  int begin;
  int end;
};

struct SparseKernels {
  /// The most vectors in a row of weights; 0 where a vector cannot be loaded as fast as it is multiplied.
  int panel_vectors;
  /// If the panels are those of the matrix kernel: the share of zeros below which that one is faster. Otherwise 0.
  double least_zeros;
  /// Against the matrix kernel, with half of the inputs zero.
  double speed;
  /// The weights that stay in the first cache.
  int block_bytes;
  /// For each block, a mask for each pixel of the floats that are not zero. Returns how many those are.
  std::int64_t (*find_nonzeros)(const std::byte* const* pixels, int pixel_count, const SparseBlock* blocks,
                                int block_count, std::uint64_t* masks);
  void (*multiply)(const SparseCall&);
};

/// How many pairs and quads of bytes are above the bound, and in how many blocks. A block is one vector.
struct Excess {
  int pairs;
  int quads;
  int blocks;
};

/// One byte that was taken out of the pixels, in its place in a group.
struct Eviction {
  std::uint32_t group;
  /// Which row of a panel's weights it meets, and which line of sums it belongs to.
  std::int32_t row;
  std::int32_t pixel;
};

/// One weight that was taken out of a panel.
struct Outlier {
  std::uint16_t run;
  std::uint16_t position;
  /// Counted from the panel's first.
  std::uint8_t channel;
  std::int8_t weight;
};

inline constexpr int kMostOutlierPixels = 80;

/// Byte products that add up in 16 bits before they widen, for processors with no exact byte product. Weights are
/// laid out for Operand::kInt8, in an even number of groups. Of each 8 bytes of a pixel, 0-1, 2-3, 4-5 and 6-7 are the
/// pairs, and 0-1 with 4-5 and 2-3 with 6-7 are the quads.
///
/// Unsigned pixels meet signed weights, and their bound is a sum of 256. Signed pixels meet unsigned weights, and their
/// bound is 128, for the positive and for the negative ones.
struct BoundedKernels {
  /// Exact if no quad, or no pair, is above the bound. Null if the instruction set gains nothing by them.
  /// The second argument may give an int32 for each pixel, from which all of its sums start as well.
  void (*gemm_quads)(const GemmCall&, const std::int32_t*);
  void (*gemm_pairs)(const GemmCall&, const std::int32_t*);
  /// Lists the blocks that have a quad above the bound; `found` has room for one more than all.
  Excess (*find_excess)(const std::byte* bytes, int blocks, std::int32_t* found);
  /// For one block, with a bit at the first byte of each quad or pair that is above the bound, and at no earlier one.
  std::uint64_t (*mark_excess)(const std::uint8_t* block, bool of_quads);
  /// Adds their products to the sums that `call` wrote.
  void (*add_evictions)(const GemmCall& call, const Eviction* evictions, int count);
  /// Likewise. `columns` has a line of whole vectors for each group of the window, with that group of every pixel.
  void (*add_outliers)(const GemmCall& call, Source columns, const Outlier* outliers, int count);
  /// From rows of weights for Operand::kInt8 to twice as many for Operand::kInt16.
  void (*widen_weights)(const std::byte* bytes, int rows, int vectors, std::byte* int16s);
};

inline constexpr int kRowPanels = 4;
/// Does a call of one pixel for kRowPanels whole panels, each so many bytes after the one before.
using RowProduct = void (*)(const GemmCall&, std::ptrdiff_t panel_bytes);

inline constexpr int kMostDotChannels = 4;

/// As a GemmCall of floats, but with the weights in whole vectors along each run, and those of all channels together.
struct DotCall {
  const std::byte* const* pixels;
  int pixel_count;
  const std::ptrdiff_t* run_offsets;
  int run_count;
  int run_length;
  const float* weights;
  int channels;
  float bias[kMostDotChannels];
  Target output;
  FloatClamp clamp;
};

/// A square tile of `points` inputs a side gives `outputs` a side, for a window of `points` - `outputs` + 1 taps.
struct WinogradTile {
  int points;
  int outputs;
};

/// Each point of a tile is one line of channels.
template <class Byte>
struct Points {
  Byte* data;
  std::ptrdiff_t tile_stride;
  std::ptrdiff_t point_stride;
};

/// From tiles of an image to their points, in whole vectors.
struct WinogradInputCall {
  WinogradTile tile;
  const std::byte* const* corners;
  int tiles;
  /// Also the length of a line.
  std::ptrdiff_t pixel_bytes;
  std::ptrdiff_t row_bytes;
  Points<std::byte> points;
};

/// From the summed points of a row of tiles to `rows` x `columns` pixels. Floats are clamped and written for
/// `channels`, and 32-bit sums for whole vectors.
struct WinogradOutputCall {
  WinogradTile tile;
  Points<const std::byte> points;
  int rows;
  int columns;
  int channels;
  const std::byte* bias;
  Target output;
  std::ptrdiff_t row_stride;
  FloatClamp clamp;
};

/// The largest size among the `floats` that start `offset` bytes into each run, as the bits of a float. They are at
/// least a vector.
struct PeakCall {
  const std::byte* const* runs;
  int count;
  std::ptrdiff_t offset;
  std::ptrdiff_t floats;
  std::uint32_t* peaks;
};

/// One pixel of a float convolution, from filters as the model has them.
struct PixelCall {
  const std::byte* corner;
  int rows;
  std::ptrdiff_t row_bytes;
  int row_floats;
  const float* filters;
  const float* bias;
  int channels;
  FloatClamp clamp;
  std::byte* output;
};

struct WinogradKernels {
  void (*transform_input)(const WinogradInputCall&);
  void (*transform_output)(const WinogradOutputCall&);
};

/// The inputs of a tile along one axis, and the most outputs that they give.
inline constexpr int kPoints1d = 8;
inline constexpr int kMostOutputs1d = 6;

/// From tiles that start at every `step`-th of some pixels to their points. The channels are at least a vector.
struct Winograd1dInputCall {
  const std::byte* const* pixels;
  int tiles;
  int step;
  int channels;
  Points<std::byte> points;
};

/// From the summed points of tiles, which give `step` pixels each, to so many pixels, clamped.
struct Winograd1dOutputCall {
  Points<const std::byte> points;
  int step;
  /// The last of a tile's pixels, which has the sum at infinity; or 0 if there is none.
  int place_of_infinity;
  int pixels;
  int channels;
  Target output;
  FloatClamp clamp;
};

struct Winograd1dKernels {
  void (*transform_input)(const Winograd1dInputCall&);
  void (*transform_output)(const Winograd1dOutputCall&);
};

}  // namespace hone::cpu
