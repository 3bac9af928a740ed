#include "tools/language/generate.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <iostream>
#include <nlohmann/json.hpp>

#include "api/model_access.h"
#include "base/platform/stopwatch.h"
#include "base/split_list.h"
#include "formats/text/text_file.h"
#include "passes/language/decoder.h"
#include "tools/package/package.h"
#include "tools/text/console.h"

namespace hone::tools {
namespace {

/// While one lives, Ctrl-C ends the answer and not the program.
class AnswerInterrupt {
 public:
  explicit AnswerInterrupt(LanguageModel& model) {
    was_pressed_ = false;
    model_ = &model;
    before_ = std::signal(SIGINT, [](int) {
      was_pressed_ = true;
      model_.load()->cancel();
    });
  }
  AnswerInterrupt(const AnswerInterrupt&) = delete;
  AnswerInterrupt& operator=(const AnswerInterrupt&) = delete;
  ~AnswerInterrupt() { std::signal(SIGINT, before_); }

  static bool was_pressed() { return was_pressed_; }

 private:
  static inline std::atomic<bool> was_pressed_ = false;
  static inline std::atomic<LanguageModel*> model_ = nullptr;
  void (*before_)(int) = nullptr;
};

void print_now(std::string_view text) {
  const bool is_written = std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0;
  require(is_written, "cannot write to standard output");
}

/// A terminal would obey what the model writes after an escape.
std::string without_controls(std::string text) {
  std::erase_if(text, [](unsigned char byte) { return byte < 0x20 && byte != '\n' && byte != '\t'; });
  return text;
}

class Conversation {
 public:
  Conversation(const GenerateRequest& request, const Model& model, const Stopwatch& since_start)
      : request_(request),
        tokenizer_(in_context([&] { return request.model.string(); }, [&] { return Tokenizer(model); })),
        model_(model, request.engine),
        load_seconds_(since_start.elapsed() / 1000) {
    if (request.system) messages_.push_back({"system", *request.system});
    // A model that cannot chat says so before anything is typed.
    if (request.is_chat) in_context([&] { return request.model.string(); }, [&] { tokenizer_.encode_chat(messages_); });
  }

  void complete(const std::string& prompt) { answer(tokenizer_.encode_prompt(prompt)); }

  void take_turn(const std::string& text) {
    std::vector<Message> messages = messages_;
    messages.push_back({"user", text});
    messages.push_back({"assistant", answer(tokenizer_.encode_chat(messages))});
    messages_ = std::move(messages);
  }

 private:
  std::string answer(std::vector<std::int32_t> prompt) {
    Generation generation(model_, tokenizer_, std::move(prompt), request_.options);
    const AnswerInterrupt interrupt(model_);
    std::string text;
    try {
      while (!AnswerInterrupt::was_pressed()) {
        std::optional<std::string> piece = generation.next();
        if (!piece) break;
        // SentencePiece starts every text with a space.
        if (request_.is_chat && text.empty() && piece->starts_with(' ')) piece->erase(0, 1);
        text += *piece;
        if (!request_.as_json) print_now(::isatty(STDOUT_FILENO) != 0 ? without_controls(*piece) : *piece);
      }
    } catch (const Cancelled&) {  // NOLINT(bugprone-empty-catch): what has come is the answer.
    }
    print_now(request_.as_json ? as_json(text, generation) : "\n");
    if (generation.stats().stop_reason == StopReason::kContextFull)
      print_warning(
          fmt::format("the answer ends here, since the model's context of {} tokens is full", model_.context_length()));
    return text;
  }

  /// On one line, since a chat prints one for each answer.
  std::string as_json(const std::string& text, const Generation& generation) const {
    constexpr std::array kReasons = {"interrupted", "end_token", "stop_text", "max_tokens", "context_full"};
    const GenerationStats& stats = generation.stats();
    const auto speed = [](std::size_t tokens, double seconds) {
      return seconds > 0 ? static_cast<double>(tokens) / seconds : 0;
    };
    const nlohmann::ordered_json json = {
        {"text", text},
        {"tokens", std::vector(generation.tokens().begin(), generation.tokens().end())},
        {"stop_reason", kReasons.at(static_cast<std::size_t>(stats.stop_reason))},
        {"prompt_tokens", stats.prompt_tokens},
        {"cached_tokens", stats.cached_tokens},
        {"generated_tokens", generation.tokens().size()},
        {"load_seconds", load_seconds_},
        {"first_token_seconds", stats.prefill_seconds},
        {"prefill_tokens_per_second", speed(stats.prompt_tokens - stats.cached_tokens, stats.prefill_seconds)},
        {"decode_tokens_per_second", speed(stats.decode_steps, stats.decode_seconds)}};
    return json.dump() + "\n";
  }

  const GenerateRequest& request_;
  Tokenizer tokenizer_;
  LanguageModel model_;
  double load_seconds_;
  std::vector<Message> messages_;
};

}  // namespace

void run_generate(const GenerateRequest& request) {
  const Stopwatch since_start;
  const std::optional<std::string> prompt =
      request.prompt_file.empty() ? request.prompt : read_text(request.prompt_file);
  const Model model = ModelAccess::wrap(with_warnings(open_path(request.model)));
  in_context([&] { return request.model.string() + ": it is no language model"; },
             [&] { DecoderPorts(ModelAccess::module(model).main()); });
  Conversation conversation(request, model, since_start);
  if (!request.is_chat) return conversation.complete(prompt.value_or(""));
  if (prompt) conversation.take_turn(*prompt);
  const bool is_typed = ::isatty(STDIN_FILENO) != 0;
  for (std::string line;;) {
    if (is_typed) fmt::print(stderr, "> ");
    if (!std::getline(std::cin, line)) break;
    if (line.ends_with('\r')) line.pop_back();
    try {
      if (const std::string_view text = without_byte_order_mark(line); !trimmed(text).empty())
        conversation.take_turn(std::string(text));
    } catch (const Error& error) {
      // One bad line does not cost a person the conversation.
      if (!is_typed) throw;
      print_error(error.what());
    }
  }
  if (is_typed) fmt::print(stderr, "\n");
}

}  // namespace hone::tools
