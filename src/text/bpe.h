// Byte-pair encoding of one piece of text.
#pragma once

#include <array>
#include <string_view>

#include "base/number_table.h"
#include "formats/language/vocabulary.h"

namespace hone::text {

class Bpe {
 public:
  /// The vocabulary must outlive it. No control token is ever a result, but for the unknown one.
  explicit Bpe(const Vocabulary& vocabulary);

  void encode(std::string_view piece, std::vector<std::int32_t>& tokens) const;
  /// What a token stands for in the text.
  std::string bytes_of(std::int32_t token) const;

 private:
  std::int32_t find(std::string_view bytes) const;
  /// Negative if the two do not merge.
  std::int32_t rank_of(std::array<std::int32_t, 2> pair) const;
  std::vector<std::int32_t> first_symbols(std::string_view piece) const;

  const Vocabulary& vocabulary_;
  NumberTable ids_;
  NumberTable ranks_;
  std::array<std::int32_t, 256> byte_tokens_{};
};

}  // namespace hone::text
