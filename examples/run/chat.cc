// Answers one question: chat small.tflite "What is the capital of France?"

#include <hone/text.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 3) throw hone::Error("usage: chat MODEL QUESTION");
  const hone::Model model = hone::Model::load(argv[1]);
  const hone::Tokenizer tokenizer(model);
  hone::LanguageModel decoder(model, {.threads = 2});
  const std::vector<hone::Message> messages = {{"user", argv[2]}};
  hone::Generation answer(decoder, tokenizer, tokenizer.encode_chat(messages), {.max_tokens = 200});
  while (const std::optional<std::string> piece = answer.next()) std::cout << *piece << std::flush;
  std::cout << '\n';
} catch (const hone::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
