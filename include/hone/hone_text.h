/* Text in and out of a HoneLanguageModel, in C. Link hone_text beside hone or hone_runtime. All text is UTF-8. */
#pragma once

/* NOLINTBEGIN(modernize-*): this is C. */
#include "hone/hone.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct HoneTokenizer HoneTokenizer;
typedef struct HoneGeneration HoneGeneration;

typedef struct HoneMessage {
  /* "system", "user" or "assistant". */
  const char* role;
  const char* content;
} HoneMessage;

/* All zeros takes the likeliest token, until the model stops or its context is full. */
typedef struct HoneGenerateOptions {
  size_t max_tokens;
  /* The next three count only if this is above 0. A top_k or top_p of 0 is none. */
  float temperature;
  size_t top_k;
  float top_p;
  uint64_t seed;
  /* The answer ends before the first of these. */
  const char* const* stop;
  size_t stop_count;
} HoneGenerateOptions;

/* A tokenizer serves one thread at a time, and each result holds until its next one of that kind. */
HONE_API HoneStatus hone_tokenizer_new(const HoneModel* model, HoneTokenizer** tokenizer);
HONE_API void hone_tokenizer_free(HoneTokenizer* tokenizer);
/* Adds no token, and takes the spelling of a control token as plain text. */
HONE_API HoneStatus hone_tokenizer_encode(HoneTokenizer* tokenizer, const char* text, size_t bytes,
                                          const int32_t** tokens, size_t* count);
/* The same after the model's first token, if it wants one. */
HONE_API HoneStatus hone_tokenizer_encode_prompt(HoneTokenizer* tokenizer, const char* text, size_t bytes,
                                                 const int32_t** tokens, size_t* count);
/* A conversation in the model's chat format, up to where the assistant's answer starts. */
HONE_API HoneStatus hone_tokenizer_encode_chat(HoneTokenizer* tokenizer, const HoneMessage* messages,
                                               size_t message_count, const int32_t** tokens, size_t* count);
/* The text is followed by a 0. */
HONE_API HoneStatus hone_tokenizer_decode(HoneTokenizer* tokenizer, const int32_t* tokens, size_t count,
                                          const char** text, size_t* bytes);

/* The prompt is the whole context; as much of the cache is kept as agrees with it. `options` may be NULL. The model
 * must outlive the generation. */
HONE_API HoneStatus hone_generation_new(HoneLanguageModel* model, const HoneTokenizer* tokenizer, const int32_t* prompt,
                                        size_t count, const HoneGenerateOptions* options, HoneGeneration** generation);
HONE_API void hone_generation_free(HoneGeneration* generation);
/* Some whole characters and a 0, until the next call; NULL once the answer has ended. */
HONE_API HoneStatus hone_generation_next(HoneGeneration* generation, const char** text, size_t* bytes);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */
