// AMX multiplies 16 pixels by a vector of channels over up to 16 groups, and reads the panels of AVX-512 as they are.
// Of its eight tile registers, four hold the sums of a panel, one the pixels, and two the weights in turn.
//
// The tiles are configured in each call, since their depth must divide the run, and released after it, so that
// neither a thread nor another library has any state to mind.
#pragma once

#include "backends/cpu/ukernels/generic/gemm.h"

namespace hone::cpu {

/// The operand of LDTILECFG.
struct alignas(64) TileShapes {
  std::uint8_t palette;
  std::uint8_t reserved[15];
  std::uint16_t row_bytes[16];
  std::uint8_t rows[16];
};

/// `Tiles` has the instructions, so that tests can put a scalar model in their place. `Vector` is that of the sums.
template <class V, class Tiles, class Vector>
class AmxGemm {
 public:
  /// AVX-512's product, for the calls that would leave a tile mostly empty.
  static inline void (*fallback)(const GemmCall&);

  static void run(const GemmCall& call) {
    int depth = lesser(call.run_groups, kSide);
    while (call.run_groups % depth != 0) --depth;
    // Floats must not depend on how threads share the pixels, and the two products round differently.
    if (depth < kLeastSide || (!kIsFloat && call.pixel_count < kLeastSide)) return fallback(call);

    const int rows = lesser(call.pixel_count, kSide);
    configure(rows, depth);
    for (int first = 0; first < call.pixel_count; first += rows) {
      // The last block overlaps the one before, so that all have one shape.
      const int start = lesser(first, call.pixel_count - rows);
      if (call.channels > 3 * V::kLanes) {
        multiply<4>(call, start, rows, depth);
      } else if (call.channels > 2 * V::kLanes) {
        multiply<3>(call, start, rows, depth);
      } else if (call.channels > V::kLanes) {
        multiply<2>(call, start, rows, depth);
      } else {
        multiply<1>(call, start, rows, depth);
      }
    }
    Tiles::release();
  }

 private:
  static constexpr bool kIsFloat = std::is_same_v<Vector, typename V::F32>;
  static constexpr int kSide = 16;
  static constexpr int kLeastSide = 4;
  static constexpr int kPixelTile = 4;
  static constexpr int kWeightTile = 5;

  static void configure(int rows, int depth) {
    TileShapes shapes{.palette = 1};
    for (int tile = 0; tile <= kWeightTile + 1; ++tile) {
      shapes.row_bytes[tile] = tile == kPixelTile ? 4 * depth : V::kBytes;
      shapes.rows[tile] = tile >= kWeightTile ? depth : rows;
    }
    Tiles::configure(shapes);
  }

  template <int kVectors>
  static void multiply(const GemmCall& call, int first, int rows, int depth) {
    constexpr int kRowBytes = kVectors * V::kBytes;
    const std::byte* const* pixels = call.pixels + first;
    const std::ptrdiff_t spacing = rows > 1 ? pixels[1] - pixels[0] : 0;
    bool is_even = true;
    for (int row = 2; row < rows; ++row) is_even &= pixels[row] - pixels[row - 1] == spacing;

    for_each_constant<kVectors>(
        [&]<int kVector>() HONE_LAMBDA { Tiles::template load<kVector>(call.starts + kVector * V::kBytes, 0); });
    const std::byte* weights = call.weights;
    for (int run = 0; run < call.run_count; ++run) {
      for (int group = 0; group < call.run_groups; group += depth, weights += depth * kRowBytes) {
        const std::ptrdiff_t offset = call.run_offsets[run] + 4 * group;
        if (is_even) {
          Tiles::template load<kPixelTile>(pixels[0] + offset, spacing);
        } else {
          typename V::F32 gathered[kSide];
          for (int row = 0; row < rows; ++row) gathered[row] = V::load_first(pixels[row] + offset, depth);
          Tiles::template load<kPixelTile>(gathered, V::kBytes);
        }
        for_each_constant<kVectors>([&]<int kVector>() HONE_LAMBDA {
          Tiles::template load<kWeightTile + kVector % 2>(weights + kVector * V::kBytes, kRowBytes);
          Tiles::template multiply<kIsFloat, kVector, kPixelTile, kWeightTile + kVector % 2>();
        });
      }
    }
    write<kVectors>(call, call.output.data + first * call.output.stride, rows);
  }

  template <int kVectors>
  static HONE_INLINE void write(const GemmCall& call, std::byte* output, int rows) {
    for_each_constant<kVectors>([&]<int kVector>() HONE_LAMBDA {
      std::byte* column = output + kVector * V::kBytes;
      if constexpr (kIsFloat) {
        Vector sums[kSide];
        Tiles::template store<kVector>(sums, V::kBytes);
        const Clamp<V> clamp(call.clamp);
        for (int row = 0; row < rows; ++row)
          store_floats<V>(column + row * call.output.stride, clamp(sums[row]), call.channels - kVector * V::kLanes);
      } else {
        Tiles::template store<kVector>(column, call.output.stride);
      }
    });
  }
};

template <class V, class Tiles>
void extend_with_amx(KernelTable& table) {
  using Bytes = AmxGemm<V, Tiles, typename V::I32>;
  using BFloat16 = AmxGemm<V, Tiles, typename V::F32>;
  Bytes::fallback = table.gemm_int8.run;
  BFloat16::fallback = table.gemm_bfloat16.run;
  table.gemm_int8.run = Bytes::run;
  table.gemm_to_int8 = table.gemm_to_floats = nullptr;
  table.gemm_int8.speed = 8;  // A guess: a quarter of what the tiles can do.
  table.gemm_bfloat16.run = BFloat16::run;
}

}  // namespace hone::cpu
