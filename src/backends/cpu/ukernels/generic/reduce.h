// Sums, extremes and the places of extremes, along lines and across them.
#pragma once

#include <type_traits>

#include "backends/cpu/ukernels/generic/lanes.h"

namespace hone::cpu {

/// A running result in each lane. NaN never replaces an extreme.
template <class V, Reduction kReduction, bool kHasBytes>
struct Running {
  using I32 = typename V::I32;
  using Vector = std::conditional_t<kHasBytes, I32, typename V::F32>;
  static constexpr int kElementBytes = kHasBytes ? 1 : 4;
  static constexpr bool kFindsPlace = kReduction >= Reduction::kPlaceOfMaximum;
  static constexpr bool kRises = kReduction == Reduction::kMaximum || kReduction == Reduction::kPlaceOfMaximum;

  static HONE_INLINE Vector read(const std::byte* from, int count, std::int8_t flip) {
    if constexpr (kHasBytes) {
      return load_widened<V>(from, count, flip);
    } else {
      return load_floats<V>(from, count);
    }
  }

  /// A search for a place starts from the first element, which may be NaN and then stays.
  static HONE_INLINE Running start(Vector first) {
    if constexpr (kFindsPlace) return {first};
    if constexpr (kReduction == Reduction::kSum) return {};
    if constexpr (kHasBytes) {
      return {splat<Vector>(kRises ? -128 : 127)};
    } else {
      return {splat<Vector>(kRises ? -__builtin_inff() : __builtin_inff())};
    }
  }

  HONE_INLINE I32 is_beaten_by(Vector other) const { return kRises ? other > value : other < value; }

  HONE_INLINE void add(Vector next, I32 next_place) {
    if constexpr (kFindsPlace) place = is_beaten_by(next) ? next_place : place;
    if constexpr (kReduction == Reduction::kSum) {
      value += next;
    } else if constexpr (kHasBytes) {
      value = kRises ? greater(next, value) : lesser(next, value);
    } else {
      value = kRises ? V::max(next, value) : V::min(next, value);
    }
  }

  /// With a result whose place may be the earlier one.
  HONE_INLINE void merge(const Running& other) {
    if constexpr (kFindsPlace) place = other.value == value ? lesser(place, other.place) : place;
    add(other.value, other.place);
  }

  template <int kBit = V::kLanes / 2>
  HONE_INLINE void merge_lanes() {
    merge({swap_lanes<kBit>(value), swap_lanes<kBit>(place)});
    if constexpr (kBit > 1) merge_lanes<kBit / 2>();
  }

  Vector value{};
  I32 place{};
};

template <class V, class Result>
struct EachLine {
  static void run(const ReduceCall& shared) {
    // Blocks keep the sum of a long line accurate.
    constexpr int kBlock = 4096;
    const ReduceCall call = shared;
    for (int line = 0; line < call.extent.lines; ++line) {
      const std::byte* from = call.source.data + line * call.source.stride;
      const Result start = Result::start(splat<typename Result::Vector>(Result::read(from, 1, call.flip)[0]));
      Result total = start;
      for (std::ptrdiff_t first = 0; first < call.extent.width; first += kBlock) {
        Result chains[2] = {start, start};
        const auto size = static_cast<int>(lesser<std::ptrdiff_t>(kBlock, call.extent.width - first));
        for_each_vector<2 * V::kLanes>(size, [&](std::ptrdiff_t offset, int count) HONE_LAMBDA {
          HONE_UNROLL
          for (int part = 0; part < 2; ++part) {
            const int rest = count - part * V::kLanes;
            if (rest <= 0) break;
            const std::ptrdiff_t at = first + offset + part * V::kLanes;
            chains[part].add(
                fill_rest<V>(Result::read(from + at * Result::kElementBytes, rest, call.flip), rest, start.value),
                lane_numbers<V>() + static_cast<int>(at));
          }
        });
        chains[0].merge(chains[1]);
        total.merge(chains[0]);
      }
      total.merge_lanes();
      store(call.values + std::ptrdiff_t{4} * line, total.value[0]);
      if constexpr (Result::kFindsPlace) call.places[line] = total.place[0];
    }
  }
};

/// Lines are taken in blocks, which stay in the cache while their positions are walked, and keep float sums accurate.
template <class V, class Result>
struct AcrossLines {
  static void run(const ReduceCall& shared) {
    constexpr int kBlockLines = 64;
    constexpr int kParts = 4;
    const ReduceCall call = shared;
    for (int first = 0; first < call.extent.lines; first += lesser(kBlockLines, call.extent.lines - first)) {
      const int last = first + lesser(kBlockLines, call.extent.lines - first);
      for_each_vector<kParts * V::kLanes>(call.extent.width, [&](std::ptrdiff_t start, int count) HONE_LAMBDA {
        const auto each_part = [&](const auto& body) HONE_LAMBDA {
          HONE_UNROLL
          for (int part = 0; part < kParts; ++part) {
            if (part * V::kLanes < count) body(part, start + part * V::kLanes, count - part * V::kLanes);
          }
        };
        const auto read = [&](int line, std::ptrdiff_t at, int rest) HONE_LAMBDA {
          return Result::read(call.source.data + line * call.source.stride + at * Result::kElementBytes, rest,
                              call.flip);
        };
        Result results[kParts];
        each_part([&](int part, std::ptrdiff_t at, int rest)
                      HONE_LAMBDA { results[part] = Result::start(read(0, at, rest)); });
        for (int line = first; line < last; ++line) {
          each_part([&](int part, std::ptrdiff_t at, int rest)
                        HONE_LAMBDA { results[part].add(read(line, at, rest), splat<typename V::I32>(line)); });
        }
        each_part([&](int part, std::ptrdiff_t at, int /*rest*/) HONE_LAMBDA {
          if (first > 0)
            results[part].merge(
                {load<typename Result::Vector>(call.values + 4 * at), load<typename V::I32>(call.places + at)});
          store(call.values + 4 * at, results[part].value);
          if constexpr (Result::kFindsPlace) store(call.places + at, results[part].place);
        });
      });
    }
  }
};

template <class V, template <class, class> class Walk, Reduction kReduction = Reduction::kPlaceOfMinimum>
void reduce(const ReduceCall& call) {
  if constexpr (kReduction != Reduction::kSum) {
    if (call.reduction != kReduction)
      return reduce<V, Walk, static_cast<Reduction>(static_cast<int>(kReduction) - 1)>(call);
  }
  if (call.has_bytes) return Walk<V, Running<V, kReduction, true>>::run(call);
  Walk<V, Running<V, kReduction, false>>::run(call);
}

}  // namespace hone::cpu
