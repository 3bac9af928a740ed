#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

namespace hone {

/// Moving data is bound by the caches, so the vectors that every processor has are enough.
inline constexpr int kVectorBytes = 16;

template <class T>
struct VectorOf {
  using Type [[gnu::vector_size(kVectorBytes)]] = T;
};

template <class T>
struct Square {
  using Vector = typename VectorOf<T>::Type;
  static constexpr int kSide = kVectorBytes / sizeof(T);

  template <int kFirst, std::size_t... kLane>
  static Vector interleave(Vector a, Vector b, std::index_sequence<kLane...> /*lanes*/) {
    return __builtin_shufflevector(a, b, (kFirst + kLane / 2 + kLane % 2 * kSide)...);
  }

  /// Interleaving the upper rows with the lower ones, once for each bit of the side, transposes a square.
  static void transpose(const std::byte* from, std::int64_t from_stride, std::byte* to, std::int64_t to_stride) {
    std::array<Vector, kSide> rows;
#pragma GCC unroll 16
    for (int row = 0; row < kSide; ++row) std::memcpy(&rows[row], from + row * from_stride, kVectorBytes);
#pragma GCC unroll 4
    for (int span = 1; span < kSide; span *= 2) {
      const std::array<Vector, kSide> before = rows;
#pragma GCC unroll 8
      for (int row = 0; row < kSide / 2; ++row) {
        rows[2 * row] = interleave<0>(before[row], before[row + kSide / 2], std::make_index_sequence<kSide>());
        rows[2 * row + 1] =
            interleave<kSide / 2>(before[row], before[row + kSide / 2], std::make_index_sequence<kSide>());
      }
    }
#pragma GCC unroll 16
    for (int row = 0; row < kSide; ++row) std::memcpy(to + row * to_stride, &rows[row], kVectorBytes);
  }
};

}  // namespace hone
