// tokenizer.json, as the `tokenizers` library defines it.

#include <algorithm>

#include "base/platform/file.h"
#include "base/text.h"
#include "formats/text/json_file.h"
#include "formats/text/text_file.h"
#include "import/language/token_table.h"
#include "import/language/tokenizer_files.h"

namespace hone::language {
namespace {

using Kind = TextStep::Kind;
using ReadStep = std::function<void(const std::string& type, const Json&)>;

/// The step under a key, or each of a Sequence, whose list is `members`.
void for_each_step(const Json& file, const std::string& key, const std::string& members, const ReadStep& read) {
  const auto visit = [&](const Json& step, const auto& self, int depth) -> void {  // NOLINT(misc-no-recursion)
    require(depth < 8, "its sequences are nested too deep");
    const std::string type = text_at(step, "type").value_or("");
    if (type != "Sequence") return read(type, step);
    with_each(step, members, [&](const Json& member) { self(member, self, depth + 1); });  // NOLINT(misc-no-recursion)
  };
  with_value(file, key, [&](const Json& step) { visit(step, visit, 0); });
}

std::string pattern_of(const Json& step, const std::string& form) {
  std::optional<std::string> pattern;
  with_needed_key(step, "pattern", [&](const Json& value) { pattern = text_at(value, form); });
  if (!pattern || pattern->empty()) fail("pattern: only a {} is supported here", form);
  return *pattern;
}

TextStep normalizer_step(const std::string& type, const Json& step) {
  if (type == "NFC") return {Kind::kNfc};
  if (type == "NFKC") return {Kind::kNfkc};
  if (type == "Prepend") return {Kind::kPrepend, text_at(step, "prepend").value_or("")};
  require(type == "Replace", "{} is not supported; NFC, NFKC, Prepend and Replace are", quote(type));
  return {Kind::kReplace, pattern_of(step, "String"), text_at(step, "content").value_or("")};
}

void add_metaspace(const Json& step, std::vector<TextStep>& steps) {
  const std::string mark(kSpaceMark);
  require(text_at(step, "replacement") == mark, "replacement: only '{}' is supported", mark);
  const std::string scheme = text_at(step, "prepend_scheme").value_or("always");
  steps.push_back({Kind::kReplace, " ", mark});
  if (scheme != "never" && flag_at(step, "add_prefix_space").value_or(true))
    steps.push_back({scheme == "first" ? Kind::kEnsureFirstPrefix : Kind::kEnsurePrefix, mark});
  if (flag_at(step, "split").value_or(true)) steps.push_back({Kind::kSplit, fmt::format("{0}[^{0}]*", mark)});
}

void add_splitter(const std::string& type, const Json& step, Vocabulary& vocabulary) {
  std::vector<TextStep>& steps = vocabulary.splitter;
  require(!vocabulary.is_byte_level, "{} after ByteLevel is not supported", quote(type));
  if (type == "Metaspace") return add_metaspace(step, steps);
  if (type == "ByteLevel") {
    vocabulary.is_byte_level = true;
    if (flag_at(step, "add_prefix_space").value_or(true)) steps.push_back({Kind::kEnsurePrefix, " "});
    if (flag_at(step, "use_regex").value_or(true)) steps.push_back({Kind::kSplit, std::string(kWordPattern)});
  } else if (type == "Digits") {
    steps.push_back({Kind::kSplit, flag_at(step, "individual_digits").value_or(false) ? R"(\p{N})" : R"(\p{N}+)"});
  } else {
    require(type == "Split", "{} is not supported; ByteLevel, Metaspace, Digits and Split are", quote(type));
    const std::string behavior = text_at(step, "behavior").value_or("");
    require(behavior == "Isolated", "behavior: {} is not supported; Isolated is", quote(behavior));
    steps.push_back({Kind::kSplit, pattern_of(step, "Regex")});
  }
}

const std::string& spelling_of(const Json& value) {
  require(value.is_string(), "it must be a string, not {}", value.type_name());
  return value.get_ref<const std::string&>();
}

void read_model(const Json& model, Vocabulary& vocabulary, TokenTable& table) {
  for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix"})
    require(text_at(model, key).value_or("").empty(), "{} is not supported", key);
  vocabulary.takes_whole_pieces = flag_at(model, "ignore_merges").value_or(false);
  vocabulary.fuses_unknown = flag_at(model, "fuse_unk").value_or(false);
  require(vocabulary.is_byte_level || flag_at(model, "byte_fallback").value_or(false),
          "a BPE that is not byte-level and has no byte_fallback is not supported");
  with_needed_key(model, "vocab", [&](const Json& tokens) {
    require(tokens.is_object(), "it must be an object");
    for (const auto& [spelling, id] : tokens.get_ref<const Json::object_t&>())
      table.set(integer_of(id), spelling, kMergeable);
  });
  with_each(model, "merges", [&](const Json& merge) {
    if (merge.is_array() && merge.size() == 2) return table.add_merge(spelling_of(merge[0]), spelling_of(merge[1]));
    table.add_merge(spelling_of(merge));
  });
  with_value(model, "unk_token", [&](const Json& token) { vocabulary.unknown_token = table.find(spelling_of(token)); });
}

void read_added_token(const Json& token, TokenTable& table) {
  unsigned traits = kAdded;
  for (const auto& [key, trait] : {std::pair("special", kControl),
                                   {"lstrip", kStripsLeft},
                                   {"rstrip", kStripsRight},
                                   {"single_word", kWholeWord},
                                   {"normalized", kNormalized}}) {
    if (flag_at(token, key).value_or(false)) traits |= trait;
  }
  std::int64_t id = 0;
  with_needed_key(token, "id", [&](const Json& value) { id = integer_of(value); });
  with_needed_key(token, "content", [&](const Json& text) { table.set(id, spelling_of(text), traits); });
}

std::int32_t token_spelled(const Vocabulary& vocabulary, const Json& token) {
  const auto found =
      std::ranges::find(vocabulary.tokens, token.is_object() ? text_at(token, "content") : text_of(token));
  return found != vocabulary.tokens.end() ? static_cast<std::int32_t>(found - vocabulary.tokens.begin()) : kNoToken;
}

void read_tokenizer_config(const Json& keys, Vocabulary& vocabulary) {
  with_value(keys, "bos_token", [&](const Json& token) {
    if (!vocabulary.begins_prompts) vocabulary.begin_token = token_spelled(vocabulary, token);
  });
  with_value(keys, "eos_token", [&](const Json& token) { vocabulary.end_token = token_spelled(vocabulary, token); });
  with_value(keys, "chat_template", [&](const Json& templates) {
    if (!templates.is_array()) vocabulary.chat_template = text_of(templates);
    for (std::size_t index = 0; templates.is_array() && index < templates.size(); ++index) {
      if (text_at(templates[index], "name") == "default")
        vocabulary.chat_template = text_at(templates[index], "template").value_or("");
    }
  });
}

}  // namespace

Vocabulary parse_tokenizer_json(std::string_view text) {
  const Json file = parse_large_json(text);
  Vocabulary vocabulary{.is_byte_level = false};
  // The kind of model says most about why a tokenizer is refused.
  std::size_t count = 0;
  with_needed_key(file, "model", [&](const Json& model) {
    with_key(model, "vocab", [&](const Json& tokens) { count = tokens.size(); });
    const std::string type = text_at(model, "type").value_or("BPE");
    require(type == "BPE", "the tokenizer {} is not supported; byte-level BPE and SentencePiece's BPE are",
            quote(type));
  });
  for_each_step(file, "normalizer", "normalizers", [&](const std::string& type, const Json& step) {
    vocabulary.normalizer.push_back(normalizer_step(type, step));
  });
  for_each_step(file, "pre_tokenizer", "pretokenizers",
                [&](const std::string& type, const Json& step) { add_splitter(type, step, vocabulary); });
  for_each_step(file, "decoder", "decoders", [&](const std::string& type, const Json& step) {
    if (type == "Strip") vocabulary.strips_first_space = number_at(step, "start").value_or(0) > 0;
    if (type == "Metaspace") vocabulary.strips_first_space = text_at(step, "prepend_scheme") != "never";
  });
  with_key(file, "added_tokens", [&](const Json& tokens) { count += tokens.size(); });
  TokenTable table(vocabulary, count);
  with_needed_key(file, "model", [&](const Json& model) { read_model(model, vocabulary, table); });
  with_each(file, "added_tokens", [&](const Json& token) { read_added_token(token, table); });
  for_each_step(file, "post_processor", "processors", [&](const std::string& type, const Json& step) {
    bool is_first = type == "TemplateProcessing";
    with_each(step, "single", [&](const Json& piece) {
      if (!std::exchange(is_first, false)) return;
      with_key(piece, "SpecialToken",
               [&](const Json& token) { vocabulary.begin_token = table.find(text_at(token, "id").value_or("")); });
    });
  });
  vocabulary.begins_prompts = vocabulary.begin_token != kNoToken;
  return vocabulary;
}

std::optional<Vocabulary> read_tokenizer_files(const std::filesystem::path& folder) {
  const auto with_text = [&](const char* name, const std::function<void(std::string_view)>& read) {
    if (std::error_code ignored; !exists(folder / name, ignored)) return;
    const Bytes file = map_file(folder / name);
    in_context([&] { return (folder / name).string(); }, [&] { read(as_text(file)); });
    file.check_unchanged();
  };
  std::optional<Vocabulary> found;
  with_text("tokenizer.json", [&](std::string_view text) { found = parse_tokenizer_json(text); });
  if (!found) return std::nullopt;
  Vocabulary& vocabulary = *found;
  with_text("tokenizer_config.json",
            [&](std::string_view text) { read_tokenizer_config(parse_large_json(text), vocabulary); });
  with_text("chat_template.jinja", [&](std::string_view text) { vocabulary.chat_template = text; });
  for (const char* name : {"generation_config.json", "config.json"}) {
    with_text(name, [&](std::string_view text) {
      with_value(parse_json(text), "eos_token_id", [&](const Json& ids) {
        // A number is a list of itself.
        for (const Json& id : ids) vocabulary.stop_tokens.push_back(static_cast<std::int32_t>(integer_of(id)));
      });
    });
  }
  add_usual_stop_tokens(vocabulary);
  return found;
}

}  // namespace hone::language
