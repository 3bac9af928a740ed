// From text to tokens, in the order of the `tokenizers` library: added tokens, the normaliser, normalised added tokens,
// splitting, and merges.
#pragma once

#include <functional>
#include <map>

#include "text/bpe.h"
#include "text/marked_text.h"
#include "text/pattern.h"

namespace hone::text {

class Encoder {
 public:
  explicit Encoder(Vocabulary stored);
  Encoder(const Encoder&) = delete;
  Encoder& operator=(const Encoder&) = delete;
  ~Encoder() = default;

  std::vector<std::int32_t> encode(const MarkedText& marked) const;

  const Vocabulary vocabulary;
  const Bpe bpe;

 private:
  /// By their first bytes; the longest first.
  using AddedTokens = std::array<std::vector<std::pair<std::string, std::int32_t>>, 256>;
  /// Hears of a piece, and of whether that starts the text.
  using TakePiece = std::function<void(std::string_view piece, bool is_first)>;

  void find_added(std::string_view text, const AddedTokens& added, const MarkedText* marks,
                  std::vector<std::int32_t>& tokens, const TakePiece& take) const;
  void apply(std::span<const TextStep> steps, std::string_view piece, bool is_first, const TakePiece& take) const;

  AddedTokens raw_added_;
  AddedTokens normalized_added_;
  std::map<const TextStep*, Pattern> patterns_;
  Pattern word_letter_{R"(^[\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}])"};
  Pattern space_{R"(^\s)"};
};

}  // namespace hone::text
