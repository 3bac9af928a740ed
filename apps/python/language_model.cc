// What Python users see of these is in hone/language_model.py.

#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "api/model_access.h"
#include "bindings.h"
#include "hone/text.h"
#include "tools/commands/stage.h"
#include "tools/package/package.h"

namespace hone {
namespace {

using Tokens = std::vector<std::int32_t>;
using tools::open_input;

std::string_view view_of(const nb::bytes& text) { return {text.c_str(), text.size()}; }

Model open_language_model(const std::filesystem::path& path) {
  Imported imported = open_input([&] {
    const Interruptible interruptible;
    return tools::open_path(path);
  });
  for (const std::string& warning : imported.warnings)
    nb::module_::import_("warnings").attr("warn")(decode(warning), nb::none(), 2);
  return ModelAccess::wrap(std::move(imported.module));
}

nb::ndarray<nb::numpy, float> feed(LanguageModel& model, const Tokens& tokens, bool all_logits) {
  auto logits = open_input([&] {
    const Interruptible interruptible;
    const std::span<const float> own = model.feed(tokens, all_logits);
    return std::make_unique<std::vector<float>>(own.begin(), own.end());
  });
  const nb::capsule owner(logits.get(), [](void* held) noexcept { delete static_cast<std::vector<float>*>(held); });
  std::vector<float>& values = *logits.release();
  return {values.data(), {values.size()}, owner};
}

void bind_tokenizer(nb::module_& scope) {
  nb::class_<Tokenizer>(scope, "Tokenizer")
      .def("__init__",
           [](Tokenizer* self, const Model& model) {
             open_input([&] { in_module(ModelAccess::module(model), [&] { new (self) Tokenizer(model); }); });
           })
      .def("encode",
           [](const Tokenizer& tokenizer, const nb::bytes& text, bool is_prompt) {
             return open_input(
                 [&] { return is_prompt ? tokenizer.encode_prompt(view_of(text)) : tokenizer.encode(view_of(text)); });
           })
      .def("encode_chat",
           [](const Tokenizer& tokenizer, const std::vector<std::tuple<std::string, nb::bytes>>& turns) {
             std::vector<Message> messages;
             messages.reserve(turns.size());
             for (const auto& [role, content] : turns) messages.push_back({role, std::string(view_of(content))});
             return open_input([&] { return tokenizer.encode_chat(messages); });
           })
      .def("decode", [](const Tokenizer& tokenizer, const Tokens& tokens) {
        return open_input([&] { return tokenizer.decode(tokens); });
      });
}

}  // namespace

void bind_language_models(nb::module_& scope) {
  scope.def("open_language_model", open_language_model);
  nb::class_<LanguageModel>(scope, "LanguageModel")
      .def("__init__",
           [](LanguageModel* self, const Model& model, int threads) {
             const Interruptible interruptible;
             open_input([&] { new (self) LanguageModel(model, {.threads = threads}); });
           })
      .def("vocabulary_size", &LanguageModel::vocabulary_size)
      .def("context_length", &LanguageModel::context_length)
      .def("tokens", [](const LanguageModel& model) { return Tokens(model.tokens().begin(), model.tokens().end()); })
      .def("truncate", [](LanguageModel& model, std::size_t count) { open_input([&] { model.truncate(count); }); })
      .def("feed", feed);
  bind_tokenizer(scope);
  nb::class_<Generation>(scope, "Generation")
      .def(
          "__init__",
          [](Generation* self, LanguageModel& model, const Tokenizer& tokenizer, const Tokens& prompt,
             std::optional<std::size_t> max_tokens, std::optional<float> temperature, std::size_t top_k, float top_p,
             std::optional<std::uint64_t> seed, const std::vector<std::string>& stop) {
            open_input([&] {
              new (self) Generation(model, tokenizer, prompt, {max_tokens, temperature, top_k, top_p, seed, stop});
            });
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg().none(),
          nb::arg(), nb::keep_alive<1, 2>())
      .def("next", [](Generation& generation) {
        const Interruptible interruptible;
        return generation.next();
      });
}

}  // namespace hone
