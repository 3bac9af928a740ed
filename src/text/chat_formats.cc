#include "text/chat_formats.h"

#include <algorithm>

#include "base/check.h"
#include "base/split_list.h"
#include "base/text.h"
#include "text/pattern.h"
#include "text/unicode.h"

namespace hone::text {
namespace {

class ChatWriter {
 public:
  ChatWriter(const Vocabulary& vocabulary, std::span<const Message> messages)
      : vocabulary_(vocabulary), turns_(messages) {
    if (turns_.empty() || turns_[0].role != "system") return;
    system_ = turns_[0].content;
    turns_ = turns_.subspan(1);
  }

  MarkedText write() {
    if (has("<|im_start|>") && !has("<|im_sep|>")) {
      chatml();
    } else if (has("<|start_header_id|>")) {
      llama3();
    } else if (has("[INST]")) {
      instructions();
    } else {
      require(
          has("<|user|>") && has("eos_token") && !has("<|end|>"),
          "the model's chat template is of none of the formats that Hone has: ChatML, Llama 2 and 3, Mistral, Zephyr");
      zephyr();
    }
    return std::move(out_);
  }

 private:
  bool has(std::string_view part) const { return vocabulary_.chat_template.find(part) != std::string::npos; }
  std::optional<std::string_view> literal(std::string_view pattern) const {
    return Pattern(pattern).find(vocabulary_.chat_template);
  }
  std::string_view spelling(std::int32_t token) const {
    return token != kNoToken ? vocabulary_.tokens[token] : std::string_view();
  }

  void chatml() {
    const auto turn = [&](std::string_view role, std::string_view content) {
      out_.markup("<|im_start|>").markup(role).markup("\n").plain(content).markup("<|im_end|>\n");
    };
    if (has("bos_token")) out_.markup(spelling(vocabulary_.begin_token));
    if (!system_) system_ = literal(R"(<\|im_start\|>system(?:\n|\\n)\K[^'"{}\\<]+(?=<\|im_end\|>))");
    if (system_) turn("system", *system_);
    for (const Message& message : turns_) {
      std::string_view content = message.content;
      // A model that thinks aloud is not shown its earlier thoughts.
      constexpr std::string_view kThought = "</think>";
      const std::size_t end =
          message.role == "assistant" && has(kThought) ? content.rfind(kThought) : std::string_view::npos;
      if (end != std::string_view::npos)
        content.remove_prefix(std::min(content.find_first_not_of('\n', end + kThought.size()), content.size()));
      turn(message.role, content);
    }
    out_.markup("<|im_start|>assistant\n");
  }

  void llama3() {
    const auto header = [&](std::string_view role) -> MarkedText& {
      return out_.markup("<|start_header_id|>").markup(role).markup("<|end_header_id|>\n\n");
    };
    out_.markup(spelling(vocabulary_.begin_token));
    // From 3.1 on. The date is the one that the template falls back on.
    const std::string_view dates =
        has("Cutting Knowledge Date") ? "Cutting Knowledge Date: December 2023\nToday Date: 26 Jul 2024\n\n" : "";
    if (system_ || !dates.empty())
      header("system").markup(dates).plain(trimmed(system_.value_or(""))).markup("<|eot_id|>");
    for (const Message& message : turns_) header(message.role).plain(trimmed(message.content)).markup("<|eot_id|>");
    header("assistant");
  }

  /// Llama 2's, and Mistral's, whose versions differ in their spaces and in where the system text goes.
  void instructions() {
    const bool is_llama2 = has("<<SYS>>");
    const std::string_view open = literal(R"(['"]\K ?\[INST\] ?(?=['"]))").value_or("[INST] ");
    const std::string_view close = literal(R"(['"]\K ?\[/INST\] ?(?=['"]))").value_or(" [/INST]");
    const bool has_space =
        open.ends_with(' ') && !close.ends_with(' ') && literal(R"(['"] ['"] *\+ *(?:message|content))");
    if (!is_llama2) out_.markup(spelling(vocabulary_.begin_token));
    if (system_ && has("[SYSTEM_PROMPT]"))
      out_.markup("[SYSTEM_PROMPT]").plain(*std::exchange(system_, std::nullopt)).markup("[/SYSTEM_PROMPT]");
    for (const Message& message : turns_) {
      if (message.role == "assistant") {
        out_.markup(has_space ? " " : "").plain(is_llama2 || has("|trim") ? trimmed(message.content) : message.content);
        out_.markup(is_llama2 ? " " : "").markup(spelling(vocabulary_.end_token));
        continue;
      }
      std::string content = message.content;
      if (system_ && &message == (has("loop.last") ? &turns_.back() : &turns_.front()))
        content = is_llama2 ? fmt::format("<<SYS>>\n{}\n<</SYS>>\n\n{}", *system_, content)
                            : fmt::format("{}\n\n{}", *system_, content);
      out_.markup(is_llama2 ? spelling(vocabulary_.begin_token) : "")
          .markup(open)
          .plain(is_llama2 ? trimmed(content) : content)
          .markup(close);
    }
  }

  void zephyr() {
    const auto turn = [&](std::string_view role, std::string_view content) {
      out_.markup(fmt::format("<|{}|>\n", role)).plain(content).markup(spelling(vocabulary_.end_token)).markup("\n");
    };
    if (system_) turn("system", *system_);
    for (const Message& message : turns_) turn(message.role, message.content);
    out_.markup("<|assistant|>\n");
  }

  const Vocabulary& vocabulary_;
  std::optional<std::string_view> system_;
  std::span<const Message> turns_;
  MarkedText out_;
};

}  // namespace

MarkedText format_chat(const Vocabulary& vocabulary, std::span<const Message> messages) {
  require(!vocabulary.chat_template.empty(),
          "the model has no chat template; take its Instruct version, or give a plain prompt");
  in_context([] { return "the chat template"; }, [&] { check_utf8(vocabulary.chat_template); });
  for (const Message& message : messages) {
    const bool is_system = message.role == "system" && &message == messages.data();
    require(is_system || message.role == "user" || message.role == "assistant",
            "a message has the role {}; there are 'user', 'assistant', and at the start 'system'", quote(message.role));
  }
  return ChatWriter(vocabulary, messages).write();
}

}  // namespace hone::text
