#include "text/bpe.h"

#include <fmt/core.h>

#include <algorithm>
#include <queue>

#include "text/unicode.h"

namespace hone::text {
namespace {

std::uint64_t hash_of(std::string_view bytes) { return std::hash<std::string_view>()(bytes); }
std::uint64_t hash_of(std::array<std::int32_t, 2> pair) { return std::bit_cast<std::uint64_t>(pair); }

}  // namespace

Bpe::Bpe(const Vocabulary& vocabulary)
    : vocabulary_(vocabulary), ids_(vocabulary.tokens.size()), ranks_(vocabulary.merges.size()) {
  const auto& tokens = vocabulary.tokens;
  for (std::int32_t id = 0; id < std::ssize(tokens); ++id) {
    if ((vocabulary.traits[id] & (kMergeable | kControl)) != kMergeable) continue;
    ids_.set(
        hash_of(tokens[id]), [&](std::int32_t other) { return tokens[other] == tokens[id]; }, id);
  }
  const auto& merges = vocabulary.merges;
  for (std::int32_t rank = 0; rank < std::ssize(merges); ++rank)
    ranks_.set(
        hash_of(merges[rank]), [&](std::int32_t other) { return merges[other] == merges[rank]; }, rank);
  for (int byte = 0; byte < 256; ++byte)
    byte_tokens_.at(byte) =
        find(vocabulary.is_byte_level ? std::string(1, static_cast<char>(byte)) : fmt::format("<0x{:02X}>", byte));
}

std::int32_t Bpe::find(std::string_view bytes) const {
  static_assert(NumberTable::kAbsent == kNoToken);
  return ids_.find(hash_of(bytes), [&](std::int32_t id) { return vocabulary_.tokens[id] == bytes; });
}

std::int32_t Bpe::rank_of(std::array<std::int32_t, 2> pair) const {
  return ranks_.find(hash_of(pair), [&](std::int32_t rank) { return vocabulary_.merges[rank] == pair; });
}

/// As in `tokenizers`, what has no token is left out unless there is an unknown one.
std::vector<std::int32_t> Bpe::first_symbols(std::string_view piece) const {
  std::vector<std::int32_t> symbols;
  const auto byte_token = [&](char byte) { return byte_tokens_.at(static_cast<unsigned char>(byte)); };
  const std::int32_t unknown = vocabulary_.unknown_token;
  while (!piece.empty()) {
    const std::string_view unit = piece.substr(0, vocabulary_.is_byte_level ? 1 : character_size(piece));
    piece.remove_prefix(unit.size());
    if (const std::int32_t own = vocabulary_.is_byte_level ? kNoToken : find(unit); own != kNoToken) {
      symbols.push_back(own);
    } else if (std::ranges::count(unit, kNoToken, byte_token) == 0) {
      std::ranges::transform(unit, std::back_inserter(symbols), byte_token);
    } else if (unknown != kNoToken && !(vocabulary_.fuses_unknown && !symbols.empty() && symbols.back() == unknown)) {
      symbols.push_back(unknown);
    }
  }
  return symbols;
}

void Bpe::encode(std::string_view piece, std::vector<std::int32_t>& tokens) const {
  if (vocabulary_.takes_whole_pieces && find(piece) != kNoToken) return tokens.push_back(find(piece));
  // A linked list and a heap, since SentencePiece's one piece is the whole text.
  std::vector<std::int32_t> symbols = first_symbols(piece);
  const std::ptrdiff_t count = std::ssize(symbols);
  std::vector<std::ptrdiff_t> before(count);
  std::vector<std::ptrdiff_t> after(count);
  using Candidate = std::pair<std::int32_t, std::ptrdiff_t>;
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
  const auto rank_at = [&](std::ptrdiff_t left) {
    return left < 0 || after[left] == count ? -1 : rank_of({symbols[left], symbols[after[left]]});
  };
  const auto offer = [&](std::ptrdiff_t left) {
    if (const std::int32_t rank = rank_at(left); rank >= 0) candidates.emplace(rank, left);
  };
  for (std::ptrdiff_t at = 0; at < count; ++at) {
    before[at] = at - 1;
    after[at] = at + 1;
    offer(at);
  }
  while (!candidates.empty()) {
    const auto [rank, left] = candidates.top();
    candidates.pop();
    if (rank_at(left) != rank) continue;
    const std::ptrdiff_t right = after[left];
    const std::int32_t merged = find(vocabulary_.tokens[symbols[left]] + vocabulary_.tokens[symbols[right]]);
    if (merged == kNoToken) continue;
    symbols[left] = merged;
    symbols[right] = kNoToken;
    after[left] = after[right];
    if (after[left] < count) before[after[left]] = left;
    offer(before[left]);
    offer(left);
  }
  std::ranges::remove_copy(symbols, std::back_inserter(tokens), kNoToken);
}

std::string Bpe::bytes_of(std::int32_t token) const {
  // A model may have more logits than its tokenizer has tokens.
  if (token >= std::ssize(vocabulary_.tokens)) return "";
  std::string text = vocabulary_.tokens[token];
  if (vocabulary_.is_byte_level) return text;
  if (const auto* byte = std::ranges::find(byte_tokens_, token); byte != byte_tokens_.end())
    return {static_cast<char>(byte - byte_tokens_.begin())};
  for (std::size_t at = 0; (at = text.find(kSpaceMark, at)) != std::string::npos;)
    text.replace(at, kSpaceMark.size(), " ");
  return text;
}

}  // namespace hone::text
