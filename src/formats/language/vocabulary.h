// A tokenizer as data, whichever file it came from. A model holds it as metadata.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "graph/module.h"

namespace hone {

inline constexpr std::string_view kTokenizerMetadata = "hone.tokenizer";
/// SentencePiece's spelling of a space.
inline constexpr std::string_view kSpaceMark = "\xE2\x96\x81";
inline constexpr std::int32_t kNoToken = -1;

/// Stored files hold these numbers.
enum TokenTrait : std::uint8_t {
  /// Merges can make it.
  kMergeable = 1 << 0,
  /// It is found in the text before that is split.
  kAdded = 1 << 1,
  /// An added token that only a chat format may spell.
  kControl = 1 << 2,
  kStripsLeft = 1 << 3,
  kStripsRight = 1 << 4,
  kWholeWord = 1 << 5,
  /// It is looked for after the text is normalised.
  kNormalized = 1 << 6,
};

/// What is done to each piece of the text before it is merged. Stored files hold the kinds' numbers.
struct TextStep {
  enum class Kind : std::uint8_t {
    kNfc,
    kNfkc,
    kPrepend,
    kReplace,
    /// Prepends unless the piece starts so already; the second only where the whole text starts.
    kEnsurePrefix,
    kEnsureFirstPrefix,
    /// Matches of a regular expression, and what lies between them, become pieces.
    kSplit,
  };

  Kind kind;
  std::string text;
  std::string replacement;
};

struct Vocabulary {
  /// Plain bytes, where tokenizer.json and GGUF spell those of a byte-level BPE as letters.
  std::vector<std::string> tokens;
  std::vector<std::uint8_t> traits;
  /// The first is made first.
  std::vector<std::array<std::int32_t, 2>> merges;
  std::vector<TextStep> normalizer;
  std::vector<TextStep> splitter;
  /// Otherwise merging starts from characters, a missing one is spelled <0x41>, and kSpaceMark is a space.
  bool is_byte_level = true;
  /// A piece that is a token is not merged.
  bool takes_whole_pieces = false;
  /// Decoding drops a space at the start.
  bool strips_first_space = false;
  bool fuses_unknown = false;
  /// Whether a prompt starts with `begin_token`.
  bool begins_prompts = false;
  std::int32_t unknown_token = kNoToken;
  std::int32_t begin_token = kNoToken;
  std::int32_t end_token = kNoToken;
  /// Those that end an answer.
  std::vector<std::int32_t> stop_tokens;
  /// In Jinja, as it came.
  std::string chat_template;
};

Bytes write_vocabulary(const Vocabulary& vocabulary);
/// Every token that the result names exists.
Vocabulary read_vocabulary(std::span<const std::byte> stored);

/// With which the model wants each text to start; nothing if it wants none, or has no tokenizer.
std::optional<std::int32_t> first_token_of(const Module& module);

}  // namespace hone
