/* Answers one question: chat small.tflite "What is the capital of France?" */

#include <hone/hone_text.h>
#include <stdio.h>
#include <stdlib.h>

static void check(HoneStatus status) {
  if (status == HONE_OK) return;
  fprintf(stderr, "%s\n", hone_last_error());
  exit(1);
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fputs("usage: chat MODEL QUESTION\n", stderr);
    return 2;
  }
  HoneModel* model = NULL;
  HoneTokenizer* tokenizer = NULL;
  HoneLanguageModel* decoder = NULL;
  check(hone_model_load(argv[1], &model));
  check(hone_tokenizer_new(model, &tokenizer));
  check(hone_language_model_new(model, NULL, &decoder));

  const HoneMessage question = {"user", argv[2]};
  const HoneGenerateOptions options = {.max_tokens = 200};
  const int32_t* prompt = NULL;
  size_t count = 0;
  HoneGeneration* answer = NULL;
  check(hone_tokenizer_encode_chat(tokenizer, &question, 1, &prompt, &count));
  check(hone_generation_new(decoder, tokenizer, prompt, count, &options, &answer));
  for (;;) {
    const char* piece = NULL;
    check(hone_generation_next(answer, &piece, &count));
    if (piece == NULL) break;
    fwrite(piece, 1, count, stdout);
    fflush(stdout);
  }
  putchar('\n');

  hone_generation_free(answer);
  hone_language_model_free(decoder);
  hone_tokenizer_free(tokenizer);
  hone_model_free(model);
  return 0;
}
