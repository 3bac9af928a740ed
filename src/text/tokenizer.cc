#include "base/check.h"
#include "text/chat_formats.h"
#include "text/tokenizer_state.h"
#include "text/unicode.h"

namespace hone {

Tokenizer::Tokenizer(const Model& model) {
  const std::span<const std::byte> stored = model.metadata(kTokenizerMetadata);
  require(!stored.empty(), "the model has no tokenizer, and takes only token ids; a folder needs a tokenizer.json");
  in_context([] { return "the model's tokenizer"; },
             [&] { state_ = std::make_shared<const State>(read_vocabulary(stored)); });
}

std::vector<std::int32_t> Tokenizer::encode(std::string_view text) const {
  return state_->encode(text::MarkedText().plain(text));
}

std::vector<std::int32_t> Tokenizer::encode_prompt(std::string_view text) const {
  std::vector<std::int32_t> tokens = encode(text);
  if (state_->vocabulary.begins_prompts) tokens.insert(tokens.begin(), state_->vocabulary.begin_token);
  return tokens;
}

std::vector<std::int32_t> Tokenizer::encode_chat(std::span<const Message> messages) const {
  return state_->encode(text::format_chat(state_->vocabulary, messages));
}

std::string Tokenizer::decode(std::span<const std::int32_t> tokens) const {
  std::string bytes;
  for (const std::int32_t token : tokens) {
    require(token >= 0 && token < std::ssize(state_->vocabulary.tokens),
            "token {} is out of range: the tokenizer has {}", token, state_->vocabulary.tokens.size());
    bytes += state_->bpe.bytes_of(token);
  }
  if (state_->vocabulary.strips_first_space && bytes.starts_with(' ')) bytes.erase(0, 1);
  return text::take_characters(bytes, true);
}

}  // namespace hone
