// A FlexBuffers map. Long lists are blobs of little-endian numbers, and a list of texts is one of their sizes and one
// of their bytes.

#include "formats/language/vocabulary.h"

#include <algorithm>

#include "base/check.h"
#include "ops/schema/flex_map.h"

namespace hone {
namespace {

constexpr int kVocabularyVersion = 1;

void put_texts(FlexWriter& map, const std::string& key, const std::vector<std::string>& texts) {
  std::vector<std::uint32_t> sizes;
  std::string all;
  for (const std::string& text : texts) {
    sizes.push_back(static_cast<std::uint32_t>(text.size()));
    all += text;
  }
  map.blob(key + "_sizes", sizes).text(key, all);
}

std::vector<std::string> take_texts(const FlexMap& map, const std::string& key) {
  const std::string all = map.text(key.c_str());
  std::vector<std::string> texts;
  std::size_t at = 0;
  for (const std::uint32_t size : map.blob<std::uint32_t>((key + "_sizes").c_str())) {
    require(size <= all.size() - at, "its {} are cut short", key);
    at += texts.emplace_back(all, at, size).size();
  }
  return texts;
}

void put_steps(FlexWriter& map, const std::string& key, const std::vector<TextStep>& steps) {
  std::vector<TextStep::Kind> kinds;
  std::vector<std::string> texts;
  for (const TextStep& step : steps) {
    kinds.push_back(step.kind);
    texts.insert(texts.end(), {step.text, step.replacement});
  }
  put_texts(map.blob(key, kinds), key + "_texts", texts);
}

std::vector<TextStep> take_steps(const FlexMap& map, const std::string& key) {
  const std::vector<std::string> texts = take_texts(map, key + "_texts");
  std::vector<TextStep> steps;
  for (const TextStep::Kind kind : map.blob<TextStep::Kind>(key.c_str())) {
    require(kind <= TextStep::Kind::kSplit && 2 * steps.size() + 1 < texts.size(), "its {} is damaged", key);
    steps.push_back({kind, texts[2 * steps.size()], texts[2 * steps.size() + 1]});
  }
  return steps;
}

constexpr std::array<std::pair<const char*, bool Vocabulary::*>, 5> kFlags = {{
    {"byte_level", &Vocabulary::is_byte_level},
    {"whole_pieces", &Vocabulary::takes_whole_pieces},
    {"strips_first_space", &Vocabulary::strips_first_space},
    {"fuses_unknown", &Vocabulary::fuses_unknown},
    {"begins_prompts", &Vocabulary::begins_prompts},
}};
constexpr std::array<std::pair<const char*, std::int32_t Vocabulary::*>, 3> kNamedTokens = {{
    {"unknown_token", &Vocabulary::unknown_token},
    {"begin_token", &Vocabulary::begin_token},
    {"end_token", &Vocabulary::end_token},
}};

}  // namespace

Bytes write_vocabulary(const Vocabulary& vocabulary) {
  FlexWriter map;
  map.number("version", kVocabularyVersion)
      .blob("traits", vocabulary.traits)
      .blob("merges", vocabulary.merges)
      .blob("stop_tokens", vocabulary.stop_tokens)
      .text("chat_template", vocabulary.chat_template);
  put_texts(map, "tokens", vocabulary.tokens);
  put_steps(map, "normalizer", vocabulary.normalizer);
  put_steps(map, "splitter", vocabulary.splitter);
  for (const auto& [key, flag] : kFlags) map.number(key, vocabulary.*flag ? 1 : 0);
  for (const auto& [key, token] : kNamedTokens) map.number(key, vocabulary.*token);
  return map.finish();
}

Vocabulary read_vocabulary(std::span<const std::byte> stored) {
  const FlexMap map(stored);
  require(map.number("version") == kVocabularyVersion, "its version {} is newer than Hone", map.number("version"));
  Vocabulary vocabulary{.tokens = take_texts(map, "tokens"),
                        .traits = map.blob<std::uint8_t>("traits"),
                        .merges = map.blob<std::array<std::int32_t, 2>>("merges"),
                        .normalizer = take_steps(map, "normalizer"),
                        .splitter = take_steps(map, "splitter"),
                        .stop_tokens = map.blob<std::int32_t>("stop_tokens"),
                        .chat_template = map.text("chat_template")};
  const auto count = static_cast<double>(vocabulary.tokens.size());
  const auto exists = [&](double token) { return token >= 0 && token < count; };
  require(vocabulary.traits.size() == vocabulary.tokens.size(), "its tokens and their traits differ in number");
  for (const auto& [left, right] : vocabulary.merges)
    require(exists(left) && exists(right), "a merge names a token that it lacks");
  for (const auto& [key, flag] : kFlags) vocabulary.*flag = map.number(key) != 0;
  for (const auto& [key, token] : kNamedTokens) {
    require(map.number(key) == kNoToken || exists(map.number(key)), "its {} is out of range", key);
    vocabulary.*token = static_cast<std::int32_t>(map.number(key));
  }
  return vocabulary;
}

std::optional<std::int32_t> first_token_of(const Module& module) {
  const auto entry = std::ranges::find(module.metadata, kTokenizerMetadata, &Metadata::name);
  if (entry == module.metadata.end()) return std::nullopt;
  const Vocabulary vocabulary = in_module(module, [&] { return read_vocabulary(entry->data.view()); });
  return vocabulary.begins_prompts ? std::optional(vocabulary.begin_token) : std::nullopt;
}

}  // namespace hone
