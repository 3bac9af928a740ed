// What the readers of tokenizers share.
#pragma once

#include <string_view>

#include "base/number_table.h"
#include "formats/language/vocabulary.h"

namespace hone::language {

inline constexpr std::int64_t kMaxTokens = 1 << 22;

/// GPT-2's, which a byte-level BPE splits by unless it has its own.
inline constexpr std::string_view kWordPattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

/// Fills a vocabulary from the spellings of its file, which must outlive this.
class TokenTable {
 public:
  /// The vocabulary knows already whether it is byte-level. set() is called at most `count` times.
  TokenTable(Vocabulary& vocabulary, std::size_t count) : vocabulary_(vocabulary), places_(count) {}

  /// The token may be there already.
  void set(std::int64_t id, std::string_view spelling, std::uint8_t traits);
  /// kNoToken if there is none.
  std::int32_t find(std::string_view spelling) const;

  void add_merge(std::string_view left, std::string_view right);
  /// With a space between the two.
  void add_merge(std::string_view both);

 private:
  Vocabulary& vocabulary_;
  std::vector<std::pair<std::string_view, std::int32_t>> ids_;
  NumberTable places_;
};

/// Adds the end token, and the control tokens with which the usual chat formats end a turn. Files often name only one.
void add_usual_stop_tokens(Vocabulary& vocabulary);

}  // namespace hone::language
