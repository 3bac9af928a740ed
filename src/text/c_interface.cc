// hone_text.h, on the C++ classes.

#include "api/c_handles.h"
#include "base/check.h"
#include "hone/hone_text.h"
#include "hone/text.h"

struct HoneTokenizer {
  hone::Tokenizer tokenizer;
  std::vector<std::int32_t> tokens;
  std::string text;
};
struct HoneGeneration {
  hone::Generation generation;
  std::optional<std::string> text;
};

using hone::guarded;

namespace {

template <class Encode>
HoneStatus give_tokens(HoneTokenizer* tokenizer, bool has_input, const int32_t** tokens, size_t* count,
                       const Encode& encode) {
  return guarded({tokenizer != nullptr, has_input, tokens != nullptr, count != nullptr}, [&] {
    tokenizer->tokens = encode(tokenizer->tokenizer);
    *tokens = tokenizer->tokens.data();
    *count = tokenizer->tokens.size();
  });
}

const char* needed_text(const char* text) {
  if (text == nullptr) hone::fail("a text is NULL");
  return text;
}

hone::GenerateOptions to_options(const HoneGenerateOptions& given) {
  hone::GenerateOptions options{.temperature = given.temperature,
                                .top_k = given.top_k,
                                .top_p = given.top_p != 0 ? given.top_p : 1,
                                .seed = given.seed};
  if (given.max_tokens > 0) options.max_tokens = given.max_tokens;
  if (given.stop == nullptr && given.stop_count > 0) hone::fail("the list of stop texts is NULL");
  for (const char* text : std::span(given.stop, given.stop_count)) options.stop.emplace_back(needed_text(text));
  return options;
}

}  // namespace

HoneStatus hone_tokenizer_new(const HoneModel* model, HoneTokenizer** tokenizer) {
  return guarded({model != nullptr, tokenizer != nullptr},
                 [&] { *tokenizer = new HoneTokenizer{hone::Tokenizer(model->model)}; });
}

void hone_tokenizer_free(HoneTokenizer* tokenizer) { delete tokenizer; }

HoneStatus hone_tokenizer_encode(HoneTokenizer* tokenizer, const char* text, size_t bytes, const int32_t** tokens,
                                 size_t* count) {
  return give_tokens(tokenizer, text != nullptr, tokens, count, [&](const hone::Tokenizer& own) {
    return own.encode({text, bytes});
  });
}

HoneStatus hone_tokenizer_encode_prompt(HoneTokenizer* tokenizer, const char* text, size_t bytes,
                                        const int32_t** tokens, size_t* count) {
  return give_tokens(tokenizer, text != nullptr, tokens, count, [&](const hone::Tokenizer& own) {
    return own.encode_prompt({text, bytes});
  });
}

HoneStatus hone_tokenizer_encode_chat(HoneTokenizer* tokenizer, const HoneMessage* messages, size_t message_count,
                                      const int32_t** tokens, size_t* count) {
  return give_tokens(tokenizer, messages != nullptr, tokens, count, [&](const hone::Tokenizer& own) {
    std::vector<hone::Message> all;
    for (const HoneMessage& message : std::span(messages, message_count))
      all.push_back({needed_text(message.role), needed_text(message.content)});
    return own.encode_chat(all);
  });
}

HoneStatus hone_tokenizer_decode(HoneTokenizer* tokenizer, const int32_t* tokens, size_t count, const char** text,
                                 size_t* bytes) {
  return guarded({tokenizer != nullptr, tokens != nullptr || count == 0, text != nullptr, bytes != nullptr}, [&] {
    tokenizer->text = tokenizer->tokenizer.decode({tokens, count});
    *text = tokenizer->text.c_str();
    *bytes = tokenizer->text.size();
  });
}

HoneStatus hone_generation_new(HoneLanguageModel* model, const HoneTokenizer* tokenizer, const int32_t* prompt,
                               size_t count, const HoneGenerateOptions* options, HoneGeneration** generation) {
  return guarded({model != nullptr, tokenizer != nullptr, prompt != nullptr || count == 0, generation != nullptr}, [&] {
    *generation = new HoneGeneration{{model->model,
                                      tokenizer->tokenizer,
                                      {prompt, prompt + count},
                                      options != nullptr ? to_options(*options) : hone::GenerateOptions()}};
  });
}

void hone_generation_free(HoneGeneration* generation) { delete generation; }

HoneStatus hone_generation_next(HoneGeneration* generation, const char** text, size_t* bytes) {
  return guarded({generation != nullptr, text != nullptr, bytes != nullptr}, [&] {
    const std::optional<std::string>& piece = generation->text = generation->generation.next();
    *text = piece ? piece->c_str() : nullptr;
    *bytes = piece ? piece->size() : 0;
  });
}
