#include "text/encoder.h"

#include <algorithm>

#include "base/check.h"
#include "text/unicode.h"

namespace hone::text {
namespace {

/// Each step is a level of calls, and one that replaces may multiply the text.
constexpr std::size_t kMostSteps = 16;
constexpr std::size_t kMostGrowth = 16;

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (std::size_t at = 0; (at = text.find(from)) != std::string_view::npos; text.remove_prefix(at + from.size()))
    result.append(text, 0, at).append(to);
  return result.append(text);
}

std::string_view first_character(std::string_view text) { return text.substr(0, character_size(text)); }

std::string_view last_character(std::string_view text) {
  std::size_t start = text.empty() ? 0 : text.size() - 1;
  while (start > 0 && (text[start] & 0xC0) == 0x80) --start;
  return text.substr(start);
}

}  // namespace

Encoder::Encoder(Vocabulary stored) : vocabulary(std::move(stored)), bpe(vocabulary) {
  require(vocabulary.normalizer.size() + vocabulary.splitter.size() <= kMostSteps, "it has more than {} steps",
          kMostSteps);
  std::size_t growth = 1;
  for (const auto* steps : {&vocabulary.normalizer, &vocabulary.splitter}) {
    for (const TextStep& step : *steps) {
      check_utf8(step.text);
      check_utf8(step.replacement);
      if (step.kind == TextStep::Kind::kSplit) patterns_.emplace(&step, step.text);
      if (step.kind != TextStep::Kind::kReplace) continue;
      require(!step.text.empty(), "it replaces an empty text");
      growth *= std::max<std::size_t>((step.replacement.size() + step.text.size() - 1) / step.text.size(), 1);
      require(growth <= kMostGrowth, "its replacements make a text over {} times as long", kMostGrowth);
    }
  }
  for (std::int32_t id = 0; id < std::ssize(vocabulary.tokens); ++id) {
    const unsigned traits = vocabulary.traits[id];
    if ((traits & kAdded) == 0) continue;
    check_utf8(vocabulary.tokens[id]);
    // Markup is known only before the text is normalised.
    const bool is_normalized = (traits & (kNormalized | kControl)) == kNormalized;
    apply(std::span(vocabulary.normalizer).first(is_normalized ? vocabulary.normalizer.size() : 0),
          vocabulary.tokens[id], true, [&](std::string_view text, bool /*is_first*/) {
            (is_normalized ? normalized_added_ : raw_added_)
                .at(static_cast<unsigned char>(text[0]))
                .emplace_back(text, id);
          });
  }
  for (AddedTokens* added : {&raw_added_, &normalized_added_}) {
    for (auto& list : *added)
      std::ranges::stable_sort(list, std::greater(), [](const auto& entry) { return entry.first.size(); });
  }
}

// NOLINTNEXTLINE(misc-no-recursion): once for each step.
void Encoder::apply(std::span<const TextStep> steps, std::string_view piece, bool is_first,
                    const TakePiece& take) const {
  using enum TextStep::Kind;
  if (piece.empty()) return;
  if (steps.empty()) return take(piece, is_first);
  const TextStep& step = steps[0];
  const std::span rest = steps.subspan(1);
  if (step.kind == kNfc || step.kind == kNfkc) return apply(rest, composed(piece, step.kind == kNfkc), is_first, take);
  if (step.kind == kReplace) return apply(rest, replaced(piece, step.text, step.replacement), is_first, take);
  if (step.kind != kSplit) {
    const bool prepends =
        step.kind == kPrepend || (!piece.starts_with(step.text) && (step.kind == kEnsurePrefix || is_first));
    return apply(rest, (prepends ? step.text : "") + std::string(piece), is_first, take);
  }
  const Pattern& pattern = patterns_.at(&step);
  for (std::size_t done = 0; done < piece.size();) {
    const std::string_view match = pattern.find(piece, done).value_or(piece.substr(piece.size()));
    const std::size_t start = match.data() - piece.data();
    apply(rest, piece.substr(done, start - done), is_first && done == 0, take);
    apply(rest, match, is_first && start == 0, take);
    done = start + match.size();
  }
}

void Encoder::find_added(std::string_view text, const AddedTokens& added, const MarkedText* marks,
                         std::vector<std::int32_t>& tokens, const TakePiece& take) const {
  std::size_t done = 0;
  for (std::size_t at = 0; at < text.size();) {
    const auto& candidates = added.at(static_cast<unsigned char>(text[at]));
    const auto found =
        std::ranges::find_if(candidates, [&](const auto& entry) { return text.substr(at).starts_with(entry.first); });
    if (found == candidates.end()) {
      ++at;
      continue;
    }
    const unsigned traits = vocabulary.traits[found->second];
    std::size_t start = std::exchange(at, at + found->first.size());
    if ((traits & kControl) != 0 && (marks == nullptr || !marks->is_markup(start, at - start))) continue;
    if ((traits & kWholeWord) != 0 && (word_letter_.find(last_character(text.substr(0, start))) ||
                                       word_letter_.find(first_character(text.substr(at)))))
      continue;
    while ((traits & kStripsLeft) != 0 && start > done && space_.find(last_character(text.substr(0, start))))
      start -= last_character(text.substr(0, start)).size();
    while ((traits & kStripsRight) != 0 && space_.find(first_character(text.substr(at))))
      at += character_size(text.substr(at));
    take(text.substr(done, start - done), done == 0);
    tokens.push_back(found->second);
    done = at;
  }
  take(text.substr(done), done == 0);
}

std::vector<std::int32_t> Encoder::encode(const MarkedText& marked) const {
  check_utf8(marked.text());
  std::vector<std::int32_t> tokens;
  const TakePiece merge = [&](std::string_view piece, bool /*is_first*/) { bpe.encode(piece, tokens); };
  const TakePiece split = [&](std::string_view normalized, bool starts_text) {
    find_added(normalized, normalized_added_, nullptr, tokens, [&](std::string_view piece, bool is_first) {
      apply(vocabulary.splitter, piece, starts_text && is_first, merge);
    });
  };
  find_added(marked.text(), raw_added_, &marked, tokens,
             [&](std::string_view piece, bool is_first) { apply(vocabulary.normalizer, piece, is_first, split); });
  return tokens;
}

}  // namespace hone::text
