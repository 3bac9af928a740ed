#include "base/fingerprint.h"

#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "base/check.h"

namespace hone {
namespace {

using Word = std::uint64_t;
using Key = std::span<const std::byte>;
using Pair = std::array<Word, 2>;

constexpr Word kPrime0 = 0xC3A5C85C97CB3127, kPrime1 = 0xB492B66FBE98F273, kPrime2 = 0x9AE16A3B2F90404F;
constexpr std::size_t kBlock = 64;

Word little_endian(Key key, std::size_t start, std::size_t bytes = 8) {
  Word value = 0;
  static_assert(std::endian::native == std::endian::little);
  std::memcpy(&value, &key[start], bytes);
  return value;
}

Word fold(Word value) { return value ^ (value >> 47); }

Word merge(Word first, Word second, Word factor) {
  return fold((second ^ fold((first ^ second) * factor)) * factor) * factor;
}

Pair stir(const std::array<Word, 4>& words, Word salt) {
  return {std::rotr(words[0] + words[1], 43) + std::rotr(words[2], 30) + words[3],
          words[0] + std::rotr(words[1] + salt, 18) + words[2]};
}

/// Up to one block, read from both ends.
Word short_fingerprint(Key key) {
  const std::size_t size = key.size();
  const Word factor = kPrime2 + 2 * Word{size};
  if (size < 8) return merge(size + (little_endian(key, 0, 4) << 3), little_endian(key, size - 4, 4), factor);
  const auto front = [&](std::size_t word) { return little_endian(key, 8 * word); };
  const auto back = [&](std::size_t word) { return little_endian(key, size - 8 * (word + 1)); };
  if (size <= 16) {
    const Word head = front(0) + kPrime2;
    return merge(std::rotr(back(0), 37) * factor + head, (std::rotr(head, 25) + back(0)) * factor, factor);
  }
  const Word head = front(0) * (size <= 32 ? kPrime1 : kPrime2);
  const Pair outer = stir({head, front(1), back(0) * factor, back(1) * kPrime2}, kPrime2);
  const Word merged = merge(outer[0], outer[1], factor);
  if (size <= 32) return merged;
  const Pair inner =
      stir({front(2) * factor, front(3), (outer[0] + back(3)) * factor, (merged + back(2)) * factor}, head);
  return merge(inner[0], inner[1], factor);
}

[[gnu::always_inline]] inline Pair digest_half(Key half, Word first, Word second) {
  const Word start = first + little_endian(half, 0);
  const Word sum = start + little_endian(half, 8) + little_endian(half, 16);
  const Word last = little_endian(half, 24);
  return {sum + last, std::rotr(second + start + last, 21) + std::rotr(sum, 44) + start};
}

struct State {
  Word x = 0;
  Word y = 0;
  Word z = 0;
  /// The digests of the halves of the latest block.
  Pair low{};
  Pair high{};

  [[gnu::always_inline]] void absorb(Key block, Word factor, Word weight) {
    x = (std::rotr(x + y + low[0] + little_endian(block, 8), 37) * factor) ^ (high[1] * weight);
    y = std::rotr(y + low[1] + little_endian(block, 48), 42) * factor + low[0] * weight + little_endian(block, 40);
    z = std::rotr(z + high[0], 33) * factor;
    low = digest_half(block, low[1] * factor, x + high[0]);
    high = digest_half(block.subspan(kBlock / 2), z + high[1], y + little_endian(block, 16));
    std::swap(x, z);
  }
};

Word long_fingerprint(Key key) {
  constexpr Word kSeed = 81;
  State state{.x = kSeed * kPrime2 + little_endian(key, 0), .y = kSeed * kPrime1 + 113};
  state.z = fold(state.y * kPrime2 + 113) * kPrime2;
  for (Key rest = key; rest.size() > kBlock; rest = rest.subspan(kBlock)) state.absorb(rest, kPrime1, 1);

  // The last block ends with the key, so it may overlap the one before.
  const Word factor = kPrime1 + 2 * (state.z & 0xFF);
  state.high[0] += (key.size() - 1) % kBlock;
  state.low[0] += state.high[0];
  state.high[0] += state.low[0];
  state.absorb(key.last(kBlock), factor, 9);
  return merge(merge(state.low[0], state.high[0], factor) + fold(state.y) * kPrime0 + state.z,
               merge(state.low[1], state.high[1], factor) + state.x, factor);
}

}  // namespace

std::uint64_t fingerprint64(std::span<const std::byte> key) {
  require(key.size() >= 4, "a key of {} bytes is too short for a fingerprint", key.size());
  return key.size() <= kBlock ? short_fingerprint(key) : long_fingerprint(key);
}

}  // namespace hone
