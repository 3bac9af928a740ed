// An open-addressed table from keys to their numbers in a list that lies elsewhere. A tokenizer fills several with a
// hundred thousand entries before its first answer, where std::unordered_map spends most of the time allocating.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace hone {

class NumberTable {
 public:
  static constexpr std::int32_t kAbsent = -1;

  explicit NumberTable(std::size_t most_entries) : slots_(std::bit_ceil(most_entries * 3 / 2 + 2)) {}

  /// `is_key(number)` says whether that entry has the key with this hash.
  template <class IsKey>
  std::int32_t find(std::uint64_t hash, const IsKey& is_key) const {
    return slots_[place(hash, is_key)].number;
  }
  /// It takes the place of one with the same key.
  template <class IsKey>
  void set(std::uint64_t hash, const IsKey& is_key, std::int32_t number) {
    slots_[place(hash, is_key)] = {tag_of(hash), number};
  }

 private:
  struct Slot {
    std::uint32_t tag = 0;
    std::int32_t number = kAbsent;
  };

  static std::uint32_t tag_of(std::uint64_t hash) {
    return static_cast<std::uint32_t>((hash ^ hash >> 29) * 0x9E3779B97F4A7C15U >> 32);
  }

  template <class IsKey>
  std::size_t place(std::uint64_t hash, const IsKey& is_key) const {
    const std::uint32_t tag = tag_of(hash);
    auto at = static_cast<std::size_t>(std::uint64_t{tag} * slots_.size() >> 32);
    while (slots_[at].number != kAbsent && (slots_[at].tag != tag || !is_key(slots_[at].number)))
      at = (at + 1) & (slots_.size() - 1);
    return at;
  }

  std::vector<Slot> slots_;
};

}  // namespace hone
