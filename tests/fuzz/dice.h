#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <limits>
#include <random>

namespace hone::fuzz {

/// Random choices that lean toward the values at which code breaks.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : generator_(seed) {}

  std::uint64_t bits() { return generator_(); }
  int below(std::size_t count) { return static_cast<int>(bits() % count); }
  bool one_in(int count) { return below(count) == 0; }

  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }
  /// Of a container that is not empty.
  template <class Items>
  auto& pick(Items& items) {
    return *std::next(items.begin(), below(items.size()));
  }

  std::int64_t integer(std::int64_t present) {
    if (one_in(4)) return static_cast<std::int64_t>(static_cast<std::uint64_t>(present) + one_of({-1, 1}));
    if (!one_in(3)) return below(12) - 3;
    const std::uint64_t power = std::uint64_t{1}
                                << one_of({4, 5, 6, 7, 8, 15, 16, 20, 28, 30, 31, 31, 31, 32, 62, 63, 63});
    return static_cast<std::int64_t>((one_in(3) ? 0 - power : power) + one_of({-1, -1, 0, 0, 1}));
  }

  float real(float present) {
    using Limits = std::numeric_limits<float>;
    if (one_in(2)) return present * one_of({-1.0F, 0.5F, 3.0F, 0x1p-8F, 0x1p8F, 0x1p-20F, 0x1p20F});
    return one_of({0.0F, 1.0F, -1.0F, 0.5F, 1e-12F, 1e12F, 3e9F, Limits::denorm_min(), Limits::min(), Limits::max(),
                   Limits::lowest(), Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN()});
  }

 private:
  std::mt19937_64 generator_;
};

}  // namespace hone::fuzz
