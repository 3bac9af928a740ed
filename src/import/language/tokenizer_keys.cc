// A GGUF file names its way of splitting. The patterns are those of the models' own tokenizer.json.

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/text.h"
#include "import/language/token_table.h"
#include "import/language/tokenizer_files.h"

namespace hone::language {
namespace {

using enum TextStep::Kind;

/// Llama 3 takes up to three digits together, and Qwen one.
std::string llama3_pattern(std::string_view digits) {
  return fmt::format(
      R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|{}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)",
      digits);
}

std::string tekken_pattern() {
  return fmt::format(R"({0}{1}*{2}+|{0}{1}+{2}*|\p{{N}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)",
                     R"([^\r\n\p{L}\p{N}]?)", R"([\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}])", R"([\p{Ll}\p{Lm}\p{Lo}\p{M}])");
}

void set_splitter(std::string_view name, Vocabulary& vocabulary, std::vector<std::string>& warnings) {
  const auto is_one_of = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, name) > 0;
  };
  const TextStep words{kSplit, std::string(kWordPattern)};
  if (name == "smollm") {
    vocabulary.splitter = {{kSplit, R"(\p{N})"}, words};
  } else if (is_one_of({"llama-bpe", "llama3", "llama-v3", "smaug-bpe", "tekken"})) {
    vocabulary.splitter = {{kSplit, name == "tekken" ? tekken_pattern() : llama3_pattern(R"(\p{N}{1,3})")}};
    vocabulary.takes_whole_pieces = true;
    vocabulary.begins_prompts = name != "smaug-bpe";
  } else if (is_one_of({"qwen2", "deepseek-r1-qwen"})) {
    vocabulary.normalizer = {{kNfc}};
    vocabulary.splitter = {{kSplit, llama3_pattern(R"(\p{N})")}};
  } else {
    require(
        is_one_of({"gpt-2", "default"}),
        "key 'tokenizer.ggml.pre': the tokenizer {} is not supported; gpt-2, smollm, llama-bpe, qwen2 and tekken are",
        quote(name));
    if (name == "default")
      warnings.emplace_back("the file does not say how its tokenizer splits text, so GPT-2's way is used");
    vocabulary.splitter = {words};
  }
}

/// SentencePiece has a score for each token. As in `transformers`, every way of cutting a token in two is a merge.
void add_merges_by_score(const std::vector<double>& scores, const TokenTable& table, Vocabulary& vocabulary) {
  // SentencePiece's own limit is 512 characters.
  constexpr std::size_t kLongestToken = 2048;
  require(scores.size() == vocabulary.tokens.size(), "key 'tokenizer.ggml.scores': it must have one for each token");
  using Order = std::tuple<double, std::ptrdiff_t, std::ptrdiff_t, std::int32_t, std::int32_t, std::int32_t>;
  std::vector<Order> merges;
  const auto length = [](std::string_view text) {
    return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
  };
  for (std::int32_t id = 0; id < std::ssize(scores); ++id) {
    const std::string_view token = vocabulary.tokens[id];
    require(!std::isnan(scores[id]) && token.size() <= kLongestToken, "token {} has no score, or is too long", id);
    for (std::size_t cut = 1; (vocabulary.traits[id] & kMergeable) != 0 && cut < token.size(); ++cut) {
      const std::int32_t left = table.find(token.substr(0, cut));
      const std::int32_t right = left != kNoToken ? table.find(token.substr(cut)) : kNoToken;
      if (right != kNoToken)
        merges.emplace_back(-scores[id], -length(token.substr(0, cut)), -length(token.substr(cut)), id, left, right);
    }
  }
  std::ranges::sort(merges);
  for (const Order& merge : merges) vocabulary.merges.push_back({std::get<4>(merge), std::get<5>(merge)});
}

std::uint8_t traits_of(double token_type) {
  constexpr double kUnknown = 2;
  constexpr double kControlType = 3;
  constexpr double kUserDefined = 4;
  constexpr double kUnused = 5;
  if (token_type == kUnknown || token_type == kControlType) return kAdded | kControl;
  if (token_type == kUserDefined) return kAdded;
  return token_type == kUnused ? 0 : kMergeable;
}

}  // namespace

std::optional<Vocabulary> read_tokenizer_keys(const GgufFile& file, std::vector<std::string>& warnings) {
  const std::string_view model = file.text("tokenizer.ggml.model").value_or("none");
  if (model == "none" || model == "no_vocab") return std::nullopt;
  require(model == "gpt2" || model == "llama",
          "key 'tokenizer.ggml.model': the tokenizer {} is not supported; gpt2 and llama are", quote(model));
  Vocabulary vocabulary{.is_byte_level = model == "gpt2"};
  const std::vector<std::string_view> tokens = file.texts("tokenizer.ggml.tokens");
  const std::vector<double> types = file.numbers("tokenizer.ggml.token_type");
  require(types.empty() || types.size() == tokens.size(),
          "key 'tokenizer.ggml.token_type': it must have one for each token");
  TokenTable table(vocabulary, tokens.size());
  for (std::int64_t id = 0; id < std::ssize(tokens); ++id)
    table.set(id, tokens[id], types.empty() ? traits_of(1) : traits_of(types[id]));
  const auto token_at = [&](std::string_view name, double absent) {
    const double id = file.number(fmt::format("tokenizer.ggml.{}_token_id", name)).value_or(absent);
    return id >= 0 && id < static_cast<double>(tokens.size()) ? static_cast<std::int32_t>(id) : kNoToken;
  };

  if (vocabulary.is_byte_level) {
    set_splitter(file.text("tokenizer.ggml.pre").value_or("default"), vocabulary, warnings);
    for (const std::string_view merge : file.texts("tokenizer.ggml.merges")) table.add_merge(merge);
  } else {
    vocabulary.strips_first_space = file.number("tokenizer.ggml.add_space_prefix").value_or(1) != 0;
    if (vocabulary.strips_first_space) vocabulary.normalizer.push_back({kPrepend, std::string(kSpaceMark)});
    vocabulary.normalizer.push_back({kReplace, " ", std::string(kSpaceMark)});
    vocabulary.begins_prompts = vocabulary.fuses_unknown = true;
    vocabulary.unknown_token = token_at("unknown", 0);
    std::vector<double> scores = file.numbers("tokenizer.ggml.scores");
    if (scores.empty()) scores.resize(tokens.size());
    add_merges_by_score(scores, table, vocabulary);
  }
  vocabulary.begin_token = token_at("bos", vocabulary.is_byte_level ? -1 : 1);
  vocabulary.end_token = token_at("eos", vocabulary.is_byte_level ? -1 : 2);
  vocabulary.begins_prompts =
      vocabulary.begin_token != kNoToken &&
      file.number("tokenizer.ggml.add_bos_token").value_or(vocabulary.begins_prompts ? 1 : 0) != 0;
  if (token_at("eot", -1) != kNoToken) vocabulary.stop_tokens.push_back(token_at("eot", -1));
  add_usual_stop_tokens(vocabulary);
  vocabulary.chat_template = file.text("tokenizer.chat_template").value_or("");
  return vocabulary;
}

}  // namespace hone::language
