// Products with blockwise weights; block_kernels.h gives the layout. A tile of 6 rows has 12 integer sums, 2 vectors of
// codes, an input and a product. Its float totals stay in memory unless there are 32 registers.
//
// One row and a tile do the same arithmetic in the same order, so a token's results do not depend on its neighbours.
#pragma once

#include <utility>

#include "backends/cpu/ukernels/generic/block_inputs.h"
#include "backends/cpu/ukernels/generic/float16.h"
#include "backends/cpu/ukernels/generic/float_tile.h"

namespace hone::cpu {

/// One row is bound by memory. On Zen 3, anything from 1 to 4 KiB is as good.
inline constexpr int kBlockPrefetchBytes = 2048;

template <bool kUnrolls, class Body>
static HONE_INLINE void repeat(int first, int end, const Body& body) {
  if constexpr (kUnrolls) {  // NOLINT(bugprone-branch-clone): it does not read pragmas.
    HONE_UNROLL
    for (int index = first; index < end; ++index) body(index);
  } else {
    _Pragma("GCC unroll 1") for (int index = first; index < end; ++index) body(index);
  }
}

template <int kBytes>
static HONE_INLINE void prefetch_weights(const std::byte* next) {
  HONE_UNROLL
  for (int at = 0; at < kBytes; at += 64) __builtin_prefetch(next + kBlockPrefetchBytes + at);
}

template <class V>
static HONE_INLINE typename V::I32 product_of_int16(typename V::I32 a, typename V::I32 b) {
  if constexpr (requires { V::multiply_int16(a, b); }) {
    return V::multiply_int16(a, b);
  } else {
    return V::dot_int16(typename V::I32{}, a, b);
  }
}

// The next three multiply a word of codes by one of inputs. A sum may take kChain words before total() widens it.

template <class V>
struct DotsOfInt16 {
  using I32 = typename V::I32;
  static constexpr int kParts = 2;
  static constexpr int kChain = 8;
  static constexpr int kSignShift = 0;

  static HONE_INLINE I32 part(I32 codes, int index) {
    return index == 0 ? codes & 0x00FF00FF : as<I32>(as<typename V::U16>(codes) >> 8);
  }
  static HONE_INLINE I32 first(I32 codes, I32 inputs) { return product_of_int16<V>(codes, inputs); }
  static HONE_INLINE void add(I32* sums, const I32* codes, I32 inputs) {
    if constexpr (requires { V::dot_int16_twice(sums, inputs, codes); }) {
      V::dot_int16_twice(sums, inputs, codes);
    } else {
      sums[0] = V::dot_int16(sums[0], codes[0], inputs);
      sums[1] = V::dot_int16(sums[1], codes[1], inputs);
    }
  }
  static HONE_INLINE I32 total(I32 sum) { return sum; }
};

/// Short codes leave room to add their products in 16 bits.
template <class V, int kWords>
struct PairsOfBytes {
  using I32 = typename V::I32;
  using U16 = typename V::U16;
  static constexpr int kParts = 1;
  static constexpr int kChain = kWords;
  static constexpr int kSignShift = 0;

  static HONE_INLINE I32 part(I32 codes, int /*index*/) { return codes; }
  static HONE_INLINE I32 first(I32 codes, I32 inputs) {
    return as<I32>(V::multiply_pairs(as<typename V::I8>(codes), as<typename V::I8>(inputs)));
  }
  static HONE_INLINE void add(I32* sums, const I32* codes, I32 inputs) {
    if constexpr (requires { V::add_pairs_twice(sums, codes, inputs); }) {
      V::add_pairs_twice(sums, codes, inputs);
    } else {
      HONE_UNROLL
      for (int vector = 0; vector < kBlockVectors; ++vector)
        sums[vector] = V::in_register(as<I32>(as<U16>(sums[vector]) + as<U16>(first(codes[vector], inputs))));
    }
  }
  static HONE_INLINE I32 total(I32 sum) { return product_of_int16<V>(sum, splat<I32>(0x00010001)); }
};

/// Where dot_int8() takes its first operand as signed too, 8-bit codes are moved down by kShift = 128.
template <class V, int kShift = 0>
struct DotsOfBytes {
  using I32 = typename V::I32;
  static constexpr int kParts = 1;
  static constexpr int kChain = 8;
  static constexpr int kSignShift = kShift;

  static HONE_INLINE I32 part(I32 codes, int /*index*/) {
    return as<I32>(as<typename V::U32>(codes) ^ kShift * 0x01010101U);
  }
  static HONE_INLINE I32 first(I32 codes, I32 inputs) { return V::dot_int8(I32{}, codes, inputs); }
  static HONE_INLINE void add(I32* sums, const I32* codes, I32 inputs) {
    sums[0] = V::dot_int8(sums[0], codes[0], inputs);
    sums[1] = V::dot_int8(sums[1], codes[1], inputs);
  }
  static HONE_INLINE I32 total(I32 sum) { return sum; }
};

/// Word `word` of a block's codes, for one vector of channels.
template <class V, int kBits>
static HONE_INLINE typename V::I32 unpack_codes(const std::byte* planes, int word, int vector) {
  using U32 = typename V::U32;
  U32 codes{};
  int place = 0;
  HONE_UNROLL
  for (int level = 3; level >= 0; --level) {
    const int bits = 1 << level;
    if ((kBits & bits) == 0) continue;
    const U32 row = load<U32>(planes + ((place + word % bits) * kBlockVectors + vector) * std::ptrdiff_t{V::kBytes});
    const int from = bits * (word / bits);
    codes |=
        (from >= place ? row >> (from - place) : row << (place - from)) & (((1U << bits) - 1) << place) * 0x01010101U;
    place += bits;
  }
  return as<typename V::I32>(codes);
}

template <class V, int kGroups>
struct BlockScales {
  using F32 = typename V::F32;

  HONE_INLINE void read(PanelCursor& cursor, PanelScales form) {
    const std::ptrdiff_t vector_bytes = form.are_float32 ? V::kBytes : V::kBytes / 2;
    const auto read_list = [&](F32* list, const std::byte* stored) HONE_LAMBDA {
      HONE_UNROLL
      for (int vector = 0; vector < kBlockVectors; ++vector, stored += vector_bytes) {
        list[vector] = form.are_float32 ? load<F32>(stored) : load_float16<V>(stored);
        if (!form.is_nested) continue;
        list[vector] *= __builtin_convertvector(V::widen(load<typename V::QuarterI8>(cursor.next)), F32);
        cursor.next += V::kLanes;
      }
    };
    HONE_UNROLL
    for (int group = 0; group < kGroups; ++group) {
      if (form.groups_in_span == 1 || cursor.groups_left-- == 0) {
        cursor = {cursor.next + (form.has_minimums ? 2 : 1) * kBlockVectors * vector_bytes, cursor.next,
                  form.groups_in_span - 1};
      }
      read_list(scales[group], cursor.span_scales);
      if (form.has_minimums) read_list(minimums[group], cursor.span_scales + kBlockVectors * vector_bytes);
    }
  }

  F32 scales[kGroups][kBlockVectors];
  F32 minimums[kGroups][kBlockVectors];
};

/// What does not depend on how the codes are packed.
template <class V, class Dots, bool kHasHalves>
struct BlockTiles {
  using F32 = typename V::F32;
  using I32 = typename V::I32;
  static constexpr int kGroups = kHasHalves ? 2 : 1;
  static constexpr int kGroupWords = 8 / kGroups;
  static constexpr int kChain = Dots::kChain < kGroupWords ? Dots::kChain : kGroupWords;
  using Input = InputBlock<8 * Dots::kParts>;
  using Scales = BlockScales<V, kGroups>;

  struct Expanded {
    I32 codes[8][Dots::kParts][kBlockVectors];
    Scales scales;
  };

  /// `codes(word, part, vector)` gives the block's codes, and `total(row, vector)` a reference to each total.
  template <int kRows, class Codes, class Total>
  static HONE_INLINE void add_block(const Input* inputs, const Codes& codes, const Scales& scales, bool has_minimums,
                                    const Total& total) {
    // One row unpacks its codes with shifts that must be constants. A tile's loops would only make the library larger.
    constexpr bool kUnrolls = kRows == 1;
    repeat<kUnrolls>(0, 8 / kChain, [&](int chain) HONE_LAMBDA {
      const int start = chain * kChain;
      I32 sums[kRows][kBlockVectors];
      const auto multiply = [&](int word, bool is_first) HONE_LAMBDA {
        HONE_UNROLL
        for (int part = 0; part < Dots::kParts; ++part) {
          const I32 weights[] = {V::in_register(codes(word, part, 0)), V::in_register(codes(word, part, 1))};
          HONE_UNROLL
          for (int row = 0; row < kRows; ++row) {
            const I32 input = splat<I32>(inputs[row].words[8 * part + word]);
            if (is_first && part == 0) {
              sums[row][0] = V::in_register(Dots::first(weights[0], input));
              sums[row][1] = V::in_register(Dots::first(weights[1], input));
            } else {
              Dots::add(sums[row], weights, input);
            }
          }
        }
      };
      multiply(start, true);
      repeat<kUnrolls>(1, kChain, [&](int word) HONE_LAMBDA { multiply(start + word, false); });
      const int group = start / kGroupWords;
      for_each_sum(sums, [&](I32 sum, std::ptrdiff_t row, std::ptrdiff_t vector) HONE_LAMBDA {
        const F32 steps = __builtin_convertvector(Dots::total(sum), F32);
        const float shift = start % kGroupWords == 0 ? inputs[row].shifts[group] : 0;
        const F32 product = V::multiply_add(steps, splat<F32>(inputs[row].scale), splat<F32>(shift));
        total(row, vector) = V::multiply_add(product, scales.scales[group][vector], total(row, vector));
      });
    });
    if (!has_minimums) return;
    repeat<kUnrolls>(0, kGroups, [&](int group) HONE_LAMBDA {
      HONE_UNROLL
      for (int at = 0; at < kRows * kBlockVectors; ++at) {
        F32& sum = total(at / kBlockVectors, at % kBlockVectors);
        sum = V::multiply_add(splat<F32>(inputs[at / kBlockVectors].sums[group]),
                              scales.minimums[group][at % kBlockVectors], sum);
      }
    });
  }

  template <int kRows>
  static void multiply_tile(const BlockTileCall& call, const Input* inputs, F32* __restrict totals,
                            const std::byte* upcoming, std::ptrdiff_t step) {
    constexpr bool kHasRoom = V::kPanelVectors >= 4;
    F32 kept[kRows][kBlockVectors];
    const auto stored = [&](std::ptrdiff_t row, std::ptrdiff_t vector)
                            HONE_LAMBDA -> F32& { return totals[row * kBlockVectors + vector]; };
    const auto total = [&](std::ptrdiff_t row, std::ptrdiff_t vector)
                           HONE_LAMBDA -> F32& { return kHasRoom ? kept[row][vector] : stored(row, vector); };
    if (kHasRoom) for_each_sum(kept, [&](F32& sum, auto row, auto vector) HONE_LAMBDA { sum = stored(row, vector); });
    const auto* block = reinterpret_cast<const Expanded*>(call.expanded);
    const bool has_minimums = call.has_minimums;
    for (const Expanded* end = block + call.blocks; block != end; ++block, inputs += kBlockTileRows, upcoming += step) {
      __builtin_prefetch(upcoming, 0, 2);
      const auto codes = [&](int word, int part, int vector) HONE_LAMBDA { return block->codes[word][part][vector]; };
      add_block<kRows>(inputs, codes, block->scales, has_minimums, total);
      // Or the compiler would try to keep the totals in registers.
      if (!kHasRoom) asm volatile("" : : "r"(totals) : "memory");
    }
    if (kHasRoom) for_each_sum(kept, [&](F32& sum, auto row, auto vector) HONE_LAMBDA { stored(row, vector) = sum; });
  }
};

/// Whole tiles, and then pairs of rows.
template <class Tiles>
void multiply_block_tiles(const BlockTileCall& call) {
  const int tiles = (call.rows + kBlockTileRows - 1) / kBlockTileRows;
  const auto step = lesser<std::ptrdiff_t>(call.upcoming_bytes / (tiles * call.blocks) + 1, 64);
  for (std::ptrdiff_t row = 0; row < call.rows;) {
    const std::ptrdiff_t tile = row / kBlockTileRows;
    const auto* inputs = reinterpret_cast<const typename Tiles::Input*>(call.inputs.data + tile * call.inputs.stride) +
                         row % kBlockTileRows;
    auto* totals = reinterpret_cast<typename Tiles::F32*>(call.totals) + row * kBlockVectors;
    const bool is_whole = call.rows - row >= kBlockTileRows;
    // NOLINTNEXTLINE(misc-redundant-expression): their template arguments differ.
    const auto multiply = is_whole ? Tiles::template multiply_tile<kBlockTileRows> : Tiles::template multiply_tile<2>;
    multiply(call, inputs, totals, call.upcoming + tile * call.blocks * step, step);
    row += is_whole ? kBlockTileRows : 2;
  }
}

template <class V, class Dots, int kBits, bool kHasHalves>
struct CodedProduct {
  using F32 = typename V::F32;
  using Tiles = BlockTiles<V, Dots, kHasHalves>;
  static constexpr int kCodeBytes = kBits * kBlockVectors * V::kBytes;

  static HONE_INLINE void multiply_panels(const BlockRowCall& call, PanelScales form) {
    PanelCursor cursor{call.weights};
    const auto* first = reinterpret_cast<const typename Tiles::Input*>(call.inputs);
    for (std::ptrdiff_t panel = 0; panel < call.panels; ++panel) {
      F32 totals[kBlockVectors] = {};
      for (const auto* input = first; input != first + call.blocks; ++input, cursor.next += kCodeBytes) {
        prefetch_weights<kCodeBytes + V::kBytes>(cursor.next);
        typename Tiles::Scales scales{};
        scales.read(cursor, form);
        Tiles::template add_block<1>(
            input,
            [&](int word, int part, int vector)
                HONE_LAMBDA { return Dots::part(unpack_codes<V, kBits>(cursor.next, word, vector), part); },
            scales, form.has_minimums, [&](auto /*row*/, auto vector) HONE_LAMBDA -> F32& { return totals[vector]; });
      }
      store(call.totals + panel * kBlockVectors * V::kLanes, totals[0]);
      store(call.totals + (panel * kBlockVectors + 1) * V::kLanes, totals[1]);
    }
  }

  static void multiply_row(const BlockRowCall& shared) {
    const BlockRowCall call = shared;
    // Q4_0 and Q8_0 are compiled without the branches, where the products are quick enough for those to count.
    constexpr bool kIsUsual = !kHasHalves && kBits != 5 && (V::kLanes > 4 || Dots::kParts == 1);
    if (kIsUsual && call.scales.groups_in_span == 1 && !call.scales.has_minimums && !call.scales.are_float32)
      return multiply_panels(call, {1, false, false, false});
    multiply_panels(call, call.scales);
  }

  static void expand(PanelCursor& shared, PanelScales form, int blocks, std::byte* expanded) {
    PanelCursor cursor = shared;
    auto* block = reinterpret_cast<typename Tiles::Expanded*>(expanded);
    for (const auto* end = block + blocks; block != end; ++block, cursor.next += kCodeBytes) {
      prefetch_weights<kCodeBytes + V::kBytes>(cursor.next);
      block->scales.read(cursor, form);
      repeat<false>(0, kBlockVectors, [&](int vector) HONE_LAMBDA {
        HONE_UNROLL
        for (int at = 0; at < 8 * Dots::kParts; ++at) {
          const int word = at / Dots::kParts;
          block->codes[word][at % Dots::kParts][vector] =
              Dots::part(unpack_codes<V, kBits>(cursor.next, word, vector), at % Dots::kParts);
        }
      });
    }
    shared = cursor;
  }

  static BlockProduct entry() {
    return {sizeof(typename Tiles::Input),
            sizeof(typename Tiles::Expanded),
            quantize_blocks<V, 8 * Dots::kParts, kHasHalves, Dots::kSignShift>,
            multiply_row,
            expand,
            multiply_block_tiles<Tiles>};
  }
};

/// `DotsFor<bits>` multiplies codes of so many bits.
template <class V, template <int> class DotsFor>
void set_coded_products(BlockKernels& kernels) {
  const auto set = [&]<std::size_t kIndex> {
    constexpr CodeForm kForm = kCodeForms[kIndex];
    kernels.codes[kIndex] = CodedProduct<V, DotsFor<kForm.bits>, kForm.bits, kForm.has_halves>::entry();
  };
  [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) { (set.template operator()<kIndex>(), ...); }
  (std::make_index_sequence<kCodeFormCount>());
}

/// For an instruction set with dot_int8().
template <class V, int kShift = 0>
struct ByteDots {
  template <int kBits>
  using For = DotsOfBytes<V, kBits == 8 ? kShift : 0>;
};

/// For one without. A pair of products of 4-bit codes is at most 2 * 15 * 127, so 16 bits hold eight of them.
template <class V>
struct PlainDots {
  static constexpr bool kHasPairs = requires { V::multiply_pairs; };
  template <int kBits>
  using For =
      std::conditional_t<kHasPairs && kBits <= 6, PairsOfBytes<V, (kBits <= 4 ? 8 : 128 >> kBits)>, DotsOfInt16<V>>;
};

}  // namespace hone::cpu
