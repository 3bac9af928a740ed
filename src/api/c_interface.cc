// hone.h, on the C++ classes.

#include <algorithm>
#include <array>
#include <cstdio>
#include <deque>

#include "api/c_handles.h"
#include "base/check.h"
#include "base/platform/utf8_names.h"
#include "graph/c_tensor.h"
#include "hone/engine.h"
#include "hone/hone.h"
#include "runtime/backend_list.h"

struct HoneOptions {
  hone::EngineOptions options;
};
struct HoneEngine {
  hone::Engine engine;
  /// What hone_engine_placement() last gave, and the texts that it points into.
  std::vector<HonePlacement> placement;
  std::deque<std::string> texts;
};

namespace hone {
namespace {

/// Of a fixed size, so that it can also say that memory has run out.
thread_local std::array<char, 4096> last_error{};

std::vector<Shape> to_shapes(std::span<const HoneShape> shapes) {
  std::vector<Shape> result;
  for (const HoneShape& shape : shapes) {
    require(shape.rank >= 0 && shape.rank <= kMaxRank, "rank {} is outside 0..{}", shape.rank, kMaxRank);
    result.emplace_back(shape.sizes, shape.sizes + shape.rank);
  }
  return result;
}

/// Gives `function` the call in C's terms, and raises the message that it returns.
template <class Function>
void forward(const CustomCall& call, void* user_data, const Function& function) {
  const auto convert = [](const std::vector<TensorInfo>& infos, const auto& data) {
    std::vector<HoneTensor> tensors(infos.size());
    for (std::size_t index = 0; index < infos.size(); ++index) {
      tensors[index] = c_tensor(infos[index], data.empty() ? std::span<const std::byte>() : data[index]);
    }
    return tensors;
  };
  const std::vector<HoneTensor> inputs = convert(call.inputs, call.input_data);
  const std::vector<HoneTensor> outputs = convert(call.outputs, call.output_data);
  const HoneCustomCall plain{user_data,     call.options.data(), call.options.size(), inputs.data(),
                             inputs.size(), outputs.data(),      outputs.size()};
  if (const char* message = function(&plain)) fail("{}", message);
}

CustomOperator to_custom_operator(const char* name, HoneCustomShapes shapes, HoneCustomRun run, void* user_data) {
  CustomOperator custom{.name = name,
                        .run = [run, user_data](const CustomCall& call) { forward(call, user_data, run); }};
  if (shapes == nullptr) return custom;
  custom.shapes = [shapes, user_data](const CustomCall& call) {
    std::vector<HoneShape> results(call.outputs.size());
    forward(call, user_data, [&](const HoneCustomCall* plain) { return shapes(plain, results.data()); });
    return to_shapes(results);
  };
  return custom;
}

}  // namespace

HoneStatus record_failure(HoneStatus status, const char* message) noexcept {
  std::snprintf(last_error.data(), last_error.size(), "%s", message);
  return status;
}

}  // namespace hone

using hone::guarded;

const char* hone_last_error() { return hone::last_error.data(); }

HoneStatus hone_model_load(const char* path, HoneModel** model) {
  return guarded({path != nullptr, model != nullptr},
                 [&] { *model = new HoneModel{hone::Model::load(hone::utf8_path(path))}; });
}

HoneStatus hone_model_load_memory(const void* file, size_t bytes, HoneModel** model) {
  return guarded({file != nullptr, model != nullptr}, [&] {
    *model = new HoneModel{hone::Model::load(std::span(static_cast<const std::byte*>(file), bytes))};
  });
}

void hone_model_free(HoneModel* model) { delete model; }

HoneStatus hone_options_new(HoneOptions** options) {
  return guarded({options != nullptr}, [&] { *options = new HoneOptions; });
}

void hone_options_free(HoneOptions* options) { delete options; }

HoneStatus hone_options_set_backend(HoneOptions* options, const char* backend) {
  return guarded({options != nullptr, backend != nullptr}, [&] { options->options.backend = backend; });
}

HoneStatus hone_options_pin(HoneOptions* options, const char* backend, const char* nodes) {
  return guarded({options != nullptr, backend != nullptr, nodes != nullptr}, [&] {
    options->options.pins.push_back({backend, nodes});
  });
}

HoneStatus hone_options_exclude(HoneOptions* options, const char* backend, const char* nodes) {
  return guarded({options != nullptr, backend != nullptr, nodes != nullptr}, [&] {
    options->options.exclusions.push_back({backend, nodes});
  });
}

HoneStatus hone_options_set_warning_handler(HoneOptions* options, HoneWarningHandler handler, void* user_data) {
  return guarded({options != nullptr, handler != nullptr}, [&] {
    options->options.on_warning = [=](const std::string& message) { handler(message.c_str(), user_data); };
  });
}

HoneStatus hone_options_set_threads(HoneOptions* options, int32_t threads) {
  return guarded({options != nullptr}, [&] { options->options.threads = threads; });
}

HoneStatus hone_options_set_precision(HoneOptions* options, HonePrecision precision) {
  return guarded({options != nullptr}, [&] {
    hone::require(precision == HONE_PRECISION_EXACT || precision == HONE_PRECISION_FAST,
                  "the precision is {}, and must be HONE_PRECISION_EXACT or HONE_PRECISION_FAST", precision);
    options->options.precision = precision == HONE_PRECISION_FAST ? hone::Precision::kFast : hone::Precision::kExact;
  });
}

HoneStatus hone_options_set_cache_folder(HoneOptions* options, const char* folder) {
  return guarded({options != nullptr, folder != nullptr},
                 [&] { options->options.cache_folder = hone::utf8_path(folder); });
}

HoneStatus hone_options_set_signature(HoneOptions* options, const char* key) {
  return guarded({options != nullptr, key != nullptr}, [&] { options->options.signature = key; });
}

HoneStatus hone_options_set_input_shapes(HoneOptions* options, const HoneShape* shapes, size_t count) {
  return guarded({options != nullptr, shapes != nullptr}, [&] {
    options->options.input_shapes = hone::to_shapes({shapes, count});
  });
}

HoneStatus hone_options_add_output(HoneOptions* options, const char* tensor_name) {
  return guarded({options != nullptr, tensor_name != nullptr},
                 [&] { options->options.extra_outputs.emplace_back(tensor_name); });
}

HoneStatus hone_options_add_state(HoneOptions* options, const char* output, const char* input) {
  return guarded({options != nullptr, output != nullptr, input != nullptr}, [&] {
    options->options.state.push_back({output, input});
  });
}

HoneStatus hone_options_add_custom_operator(HoneOptions* options, const char* name, HoneCustomShapes shapes,
                                            HoneCustomRun run, void* user_data) {
  return guarded({options != nullptr, name != nullptr, run != nullptr}, [&] {
    options->options.custom_operators.push_back(hone::to_custom_operator(name, shapes, run, user_data));
  });
}

HoneStatus hone_engine_new(const HoneModel* model, const HoneOptions* options, HoneEngine** engine) {
  return guarded({model != nullptr, engine != nullptr}, [&] {
    *engine = new HoneEngine{hone::Engine(model->model, options != nullptr ? options->options : hone::EngineOptions())};
  });
}

void hone_engine_free(HoneEngine* engine) { delete engine; }

size_t hone_engine_input_count(const HoneEngine* engine) {
  return engine != nullptr ? engine->engine.inputs().size() : 0;
}
size_t hone_engine_output_count(const HoneEngine* engine) {
  return engine != nullptr ? engine->engine.outputs().size() : 0;
}

HoneStatus hone_engine_input(HoneEngine* engine, size_t position, HoneTensor* tensor) {
  return guarded({engine != nullptr, tensor != nullptr}, [&] {
    const std::span<const std::byte> data = engine->engine.input(position);
    *tensor = hone::c_tensor(engine->engine.inputs()[position], data);
  });
}

HoneStatus hone_engine_output(HoneEngine* engine, size_t position, HoneTensor* tensor) {
  return guarded({engine != nullptr, tensor != nullptr}, [&] {
    const std::span<const std::byte> data = engine->engine.output(position);
    *tensor = hone::c_tensor(engine->engine.outputs()[position], data);
  });
}

HoneStatus hone_engine_input_by_name(HoneEngine* engine, const char* name, HoneTensor* tensor) {
  size_t position = 0;
  const HoneStatus status =
      guarded({engine != nullptr, name != nullptr}, [&] { position = engine->engine.find_input(name); });
  return status == HONE_OK ? hone_engine_input(engine, position, tensor) : status;
}

HoneStatus hone_engine_output_by_name(HoneEngine* engine, const char* name, HoneTensor* tensor) {
  size_t position = 0;
  const HoneStatus status =
      guarded({engine != nullptr, name != nullptr}, [&] { position = engine->engine.find_output(name); });
  return status == HONE_OK ? hone_engine_output(engine, position, tensor) : status;
}

HoneStatus hone_engine_bind_input(HoneEngine* engine, size_t position, void* data, size_t bytes) {
  return guarded({engine != nullptr, data != nullptr}, [&] {
    engine->engine.bind_input(position, {static_cast<std::byte*>(data), bytes});
  });
}

HoneStatus hone_engine_bind_output(HoneEngine* engine, size_t position, void* data, size_t bytes) {
  return guarded({engine != nullptr, data != nullptr}, [&] {
    engine->engine.bind_output(position, {static_cast<std::byte*>(data), bytes});
  });
}

HoneStatus hone_engine_resize(HoneEngine* engine, const HoneShape* shapes, size_t count) {
  return guarded({engine != nullptr, shapes != nullptr}, [&] {
    engine->engine.resize(hone::to_shapes({shapes, count}));
  });
}

HoneStatus hone_engine_placement(HoneEngine* engine, const HonePlacement** nodes, size_t* count) {
  return guarded({engine != nullptr, nodes != nullptr, count != nullptr}, [&] {
    engine->placement.clear();
    engine->texts.clear();
    const auto keep = [&](const std::string& text) { return engine->texts.emplace_back(text).c_str(); };
    for (const hone::NodePlacement& node : engine->engine.placement()) {
      engine->placement.push_back({node.graph, node.node, keep(node.op), keep(node.name), keep(node.backend),
                                   node.partition, keep(hone::format_refusals(node.refusals))});
    }
    *nodes = engine->placement.data();
    *count = engine->placement.size();
  });
}

HoneStatus hone_engine_run(HoneEngine* engine) {
  return guarded({engine != nullptr}, [&] { engine->engine.run(); });
}

HoneStatus hone_engine_reset(HoneEngine* engine) {
  return guarded({engine != nullptr}, [&] { engine->engine.reset(); });
}

void hone_engine_cancel(HoneEngine* engine) {
  if (engine != nullptr) engine->engine.cancel();
}

HoneStatus hone_language_model_new(const HoneModel* model, const HoneOptions* options,
                                   HoneLanguageModel** language_model) {
  return guarded({model != nullptr, language_model != nullptr}, [&] {
    *language_model = new HoneLanguageModel{
        hone::LanguageModel(model->model, options != nullptr ? options->options : hone::EngineOptions())};
  });
}

void hone_language_model_free(HoneLanguageModel* model) { delete model; }

size_t hone_language_model_vocabulary_size(const HoneLanguageModel* model) {
  return model != nullptr ? model->model.vocabulary_size() : 0;
}
size_t hone_language_model_context_length(const HoneLanguageModel* model) {
  return model != nullptr ? model->model.context_length() : 0;
}
size_t hone_language_model_token_count(const HoneLanguageModel* model) {
  return model != nullptr ? model->model.tokens().size() : 0;
}

HoneStatus hone_language_model_feed(HoneLanguageModel* model, const int32_t* tokens, size_t count, int32_t all_logits,
                                    const float** logits) {
  return guarded({model != nullptr, tokens != nullptr, logits != nullptr}, [&] {
    *logits = model->model.feed({tokens, count}, all_logits != 0).data();
  });
}

HoneStatus hone_language_model_truncate(HoneLanguageModel* model, size_t count) {
  return guarded({model != nullptr}, [&] { model->model.truncate(count); });
}

void hone_language_model_cancel(HoneLanguageModel* model) {
  if (model != nullptr) model->model.cancel();
}
