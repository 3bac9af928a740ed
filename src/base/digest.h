#pragma once

#include <array>
#include <cstdint>
#include <ranges>
#include <type_traits>

#include "base/fingerprint.h"

namespace hone {

/// A fingerprint of many values, which tells accidents apart and is no defence against intent.
class Digest {
 public:
  /// Each is a number, an enumeration, or a contiguous range of those.
  template <class... Values>
  Digest& add(const Values&... values) {
    (add_one(values), ...);
    return *this;
  }

  std::uint64_t value() const { return state_; }

 private:
  template <class T>
  void add_one(const T& value) {
    if constexpr (std::is_scalar_v<T>) {
      add_bytes(std::as_bytes(std::span(&value, 1)));
    } else {
      static_assert(std::is_scalar_v<std::ranges::range_value_t<T>>);
      add_bytes(std::as_bytes(std::span(std::ranges::data(value), std::ranges::size(value))));
    }
  }

  [[gnu::noinline]] void add_bytes(std::span<const std::byte> bytes) {
    std::array<std::uint64_t, 3> words = {state_, bytes.size(), bytes.size() > 8 ? fingerprint64(bytes) : 0};
    for (std::size_t at = 0; bytes.size() <= 8 && at < bytes.size(); ++at)
      words[2] |= std::to_integer<std::uint64_t>(bytes[at]) << 8 * at;
    state_ = fingerprint64(std::as_bytes(std::span(words)));
  }

  std::uint64_t state_ = 0;
};

}  // namespace hone
