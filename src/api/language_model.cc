#include "hone/language_model.h"

#include "api/model_access.h"
#include "backends/backends.h"
#include "runtime/decoder_run.h"

namespace hone {

struct LanguageModel::State {
  State(const Model& model, const EngineOptions& options)
      : module(in_module(ModelAccess::module(model), [&] { return ready_to_decode(ModelAccess::module(model)); })),
        session(open_session(module, options, ModelAccess::state(model).weights)),
        run(session) {}

  Module module;
  Session session;
  DecoderRun run;
};

LanguageModel::LanguageModel(const Model& model, const EngineOptions& options)
    : state_(std::make_unique<State>(model, options)) {}
LanguageModel::LanguageModel(LanguageModel&& other) noexcept = default;
LanguageModel& LanguageModel::operator=(LanguageModel&& other) noexcept = default;
LanguageModel::~LanguageModel() = default;

std::size_t LanguageModel::vocabulary_size() const { return state_->run.vocabulary_size(); }
std::size_t LanguageModel::context_length() const { return state_->run.context_length(); }
std::span<const std::int32_t> LanguageModel::tokens() const { return state_->run.tokens(); }

std::span<const float> LanguageModel::feed(std::span<const std::int32_t> tokens, bool all_logits) {
  *state_->session.cancelled = false;
  try {
    return state_->run.feed(tokens, all_logits ? tokens.size() : 1);
  } catch (const Interruption&) {
    throw Cancelled("the run was cancelled");
  }
}

void LanguageModel::truncate(std::size_t count) { state_->run.truncate(count); }
void LanguageModel::reset() { truncate(0); }
void LanguageModel::cancel() noexcept { *state_->session.cancelled = true; }

}  // namespace hone
