#include "import/language/token_table.h"

#include <algorithm>
#include <array>

#include "base/check.h"
#include "base/text.h"

namespace hone::language {
namespace {

/// A byte-level BPE spells the visible bytes of Latin-1 as themselves, and the others in turn from U+0100 on.
constexpr std::array<std::int16_t, 0x144> kByteOfLetter = [] {
  std::array<std::int16_t, 0x144> bytes{};
  bytes.fill(-1);
  for (int byte = 0, next = 0x100; byte < 0x100; ++byte)
    bytes.at((byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD) ? byte : next++) =
        static_cast<std::int16_t>(byte);
  return bytes;
}();

/// A spelling with any other letter stands for itself.
std::string bytes_of(std::string_view spelling) {
  std::string bytes;
  for (std::size_t at = 0; at < spelling.size(); ++at) {
    unsigned letter = static_cast<unsigned char>(spelling[at]);
    if (letter >= 0x80) {
      if (letter < 0xC2 || letter > 0xC5 || ++at == spelling.size()) return std::string(spelling);
      letter = (letter & 0x1FU) << 6 | (spelling[at] & 0x3FU);
    }
    if (letter >= kByteOfLetter.size() || kByteOfLetter.at(letter) < 0) return std::string(spelling);
    bytes += static_cast<char>(kByteOfLetter.at(letter));
  }
  return bytes;
}

}  // namespace

void TokenTable::set(std::int64_t id, std::string_view spelling, std::uint8_t traits) {
  require(id >= 0 && id < kMaxTokens, "the token id {} is out of range; the limit is {}", id, kMaxTokens);
  if (id >= std::ssize(vocabulary_.tokens)) {
    vocabulary_.tokens.resize(id + 1);
    vocabulary_.traits.resize(id + 1);
  }
  const bool is_merged = (traits & kMergeable) != 0;
  std::string text = is_merged && vocabulary_.is_byte_level ? bytes_of(spelling) : std::string(spelling);
  // An added token that merges know by other bytes, or by a spelling that is not of the alphabet, is not theirs.
  const bool stays_merged = vocabulary_.tokens[id] == text;
  const bool is_foreign =
      vocabulary_.is_byte_level && text == spelling &&
      std::ranges::any_of(text, [](unsigned char letter) { return letter <= 0x20 || letter >= 0x7F; });
  traits |= stays_merged ? vocabulary_.traits[id] : 0;
  vocabulary_.traits[id] = is_foreign ? traits & ~kMergeable : traits;
  vocabulary_.tokens[id] = std::move(text);
  places_.set(
      std::hash<std::string_view>()(spelling), [&](std::int32_t place) { return ids_[place].first == spelling; },
      static_cast<std::int32_t>(ids_.size()));
  ids_.emplace_back(spelling, id);
}

std::int32_t TokenTable::find(std::string_view spelling) const {
  const std::int32_t found = places_.find(std::hash<std::string_view>()(spelling),
                                          [&](std::int32_t place) { return ids_[place].first == spelling; });
  return found != NumberTable::kAbsent ? ids_[found].second : kNoToken;
}

void TokenTable::add_merge(std::string_view left, std::string_view right) {
  const std::array pair = {find(left), find(right)};
  if (pair[0] == kNoToken || pair[1] == kNoToken)
    fail("the merge of {} and {} takes a token that the vocabulary lacks", quote(left), quote(right));
  vocabulary_.merges.push_back(pair);
}

void TokenTable::add_merge(std::string_view both) {
  const std::size_t space = both.find(' ', 1);
  if (space == std::string_view::npos) fail("the merge {} is not two tokens", quote(both));
  add_merge(both.substr(0, space), both.substr(space + 1));
}

void add_usual_stop_tokens(Vocabulary& vocabulary) {
  constexpr std::array<std::string_view, 6> kEnds = {"<|im_end|>", "<|endoftext|>",   "<|eot_id|>",
                                                     "<|eom_id|>", "<|end_of_text|>", "</s>"};
  for (std::int32_t id = 0; id < std::ssize(vocabulary.tokens); ++id) {
    const bool is_usual =
        (vocabulary.traits[id] & kControl) != 0 && std::ranges::count(kEnds, vocabulary.tokens[id]) > 0;
    if (is_usual || id == vocabulary.end_token) vocabulary.stop_tokens.push_back(id);
  }
}

}  // namespace hone::language
