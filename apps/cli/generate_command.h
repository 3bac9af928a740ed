// The flags of `hone generate`.
#pragma once

#include <memory>

#include "flags.h"
#include "tools/language/generate.h"

namespace hone::tools {

/// CLI11 would wrap a negative count around.
inline CLI::Option* add_count(CLI::App& command, const std::string& flag, std::optional<std::size_t>& target,
                              std::int64_t least, const std::string& help) {
  const auto set = [&target](std::int64_t value) { target = static_cast<std::size_t>(value); };
  return command.add_option_function<std::int64_t>(flag, set, help)
      ->type_name("N")
      ->check(CLI::Range(least, std::int64_t{kMaxElements}).description(""));
}

inline void add_generate(CLI::App& app) {
  const auto request = std::make_shared<GenerateRequest>();
  const auto top_k = std::make_shared<std::optional<std::size_t>>();
  GenerateOptions& options = request->options;
  CLI::App& command =
      add_command(app, "generate", "Continue a text with a language model, or chat with it", "model.gguf --chat");
  add_path(command, "MODEL", request->model,
           "A Hugging Face folder, a .gguf file, an ONNX decoder, or a file of 'hone quantize'")
      ->required();
  const auto add_text = [&](const std::string& flag, std::optional<std::string>& target, const std::string& help) {
    return command
        .add_option_function<std::string>(
            flag, [&target](const std::string& text) { target = text; }, help)
        ->type_name("TEXT");
  };
  CLI::Option* prompt = add_text("--prompt", request->prompt, "The text to continue; with --chat, the first turn");
  add_path(command, "--prompt-file", request->prompt_file, "The same from a file")->excludes(prompt);
  CLI::Option* chat =
      command.add_flag("--chat", request->is_chat, "Keep a conversation, with a turn on each line of standard input");
  add_text("--system", request->system, "What a chat's model is told first")->needs(chat);
  add_count(command, "--max-tokens", options.max_tokens, 0, "Of an answer; by default, until the model stops");
  command
      .add_option_function<float>(
          "--temperature", [&options](float value) { options.temperature = value; },
          "0 takes the likeliest token, and is the default; with --top-k or --top-p, 1 is")
      ->type_name("T");
  add_count(command, "--top-k", *top_k, 0, "Draw among so many of the likeliest tokens; 0 is all");
  command.add_option("--top-p", options.top_p, "Draw among the fewest tokens that have this much probability")
      ->type_name("P");
  command
      .add_option_function<std::uint64_t>(
          "--seed", [&options](std::uint64_t value) { options.seed = value; }, "For the same draws each time")
      ->type_name("N");
  command.add_option("--stop", options.stop, "End the answer before this text; may be repeated")
      ->type_name("TEXT")
      ->allow_extra_args(false);
  command.add_flag("--json", request->as_json, "Print each answer as JSON, with the speeds");
  add_engine_options(command, request->engine, kAllCores);
  command.callback([request, top_k] {
    if (!request->is_chat && !request->prompt && request->prompt_file.empty())
      throw CLI::RequiredError("--prompt or --chat");
    request->options.top_k = top_k->value_or(0);
    run_generate(*request);
  });
}

}  // namespace hone::tools
