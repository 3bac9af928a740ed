// AMX's tile instructions as Intel's manual defines them. Where the processor would fault, the model throws.
#pragma once

#include <array>
#include <bit>
#include <cstring>

#include "backends/cpu/ukernels/x86/amx.h"
#include "base/check.h"

namespace hone::cpu::model {

class Tiles {
 public:
  static void configure(const TileShapes& shapes) {
    require(shapes.palette == 1, "LDTILECFG: unknown palette");
    for (int tile = 0; tile < 16; ++tile) {
      const int most_rows = tile < kCount ? 16 : 0;
      require(shapes.rows[tile] <= most_rows && shapes.row_bytes[tile] <= 4 * most_rows &&
                  (shapes.rows[tile] == 0) == (shapes.row_bytes[tile] == 0),
              "LDTILECFG: impossible shape");
    }
    shapes_ = shapes;
    tiles_ = {};
  }

  static void release() { shapes_ = {}; }

  template <int kTile>
  static void load(const void* from, std::ptrdiff_t stride) {
    for (int row = 0; row < rows(kTile); ++row)
      std::memcpy(&tiles_[kTile][row], static_cast<const std::byte*>(from) + row * stride, shapes_.row_bytes[kTile]);
  }

  template <int kTile>
  static void store(void* to, std::ptrdiff_t stride) {
    for (int row = 0; row < rows(kTile); ++row)
      std::memcpy(static_cast<std::byte*>(to) + row * stride, &tiles_[kTile][row], shapes_.row_bytes[kTile]);
  }

  template <bool kIsFloat, int kSums, int kPixels, int kWeights>
  static void multiply() {
    static_assert(kSums != kPixels && kSums != kWeights && kPixels != kWeights);
    require(rows(kSums) == rows(kPixels) && shapes_.row_bytes[kSums] == shapes_.row_bytes[kWeights] &&
                shapes_.row_bytes[kPixels] == 4 * rows(kWeights),
            "the shapes of the tiles do not match");
    for (int row = 0; row < rows(kSums); ++row) {
      for (int group = 0; group < rows(kWeights); ++group) {
        for (int column = 0; column < shapes_.row_bytes[kSums] / 4; ++column) {
          std::uint32_t& sum = tiles_[kSums][row][column];
          sum = (kIsFloat ? add_bfloat16 : add_int8)(sum, tiles_[kPixels][row][group], tiles_[kWeights][group][column]);
        }
      }
    }
  }

 private:
  static constexpr int kCount = 8;

  static int rows(int tile) {
    require(shapes_.rows[tile] > 0, "the tile is not configured");
    return shapes_.rows[tile];
  }

  static std::uint32_t add_int8(std::uint32_t sum, std::uint32_t a, std::uint32_t b) {
    for (int shift = 0; shift < 32; shift += 8)
      sum += static_cast<std::uint8_t>(a >> shift) * static_cast<std::int8_t>(b >> shift);
    return sum;
  }

  static std::uint32_t add_bfloat16(std::uint32_t sum, std::uint32_t a, std::uint32_t b) {
    const auto real = [](std::uint32_t bits) { return std::bit_cast<float>(bits); };
    return std::bit_cast<std::uint32_t>(real(sum) + real(a << 16) * real(b << 16) +
                                        real(a >> 16 << 16) * real(b >> 16 << 16));
  }

  static inline thread_local TileShapes shapes_{};
  static inline thread_local std::array<std::array<std::array<std::uint32_t, 16>, 16>, kCount> tiles_{};
};

}  // namespace hone::cpu::model
