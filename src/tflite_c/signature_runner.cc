#include <algorithm>

#include "base/check.h"
#include "base/text.h"
#include "tflite_c/handles.h"

struct TfLiteSignatureRunner {
  hone::tflite_c::Subgraph* graph;
  hone::SignatureInfo signature;
};

namespace {

using Ports = std::vector<hone::TensorInfo>;

const char* name_at(const Ports& ports, int position) {
  return position >= 0 && position < std::ssize(ports) ? ports[position].name.c_str() : nullptr;
}

int index_named(const Ports& ports, const char* name) {
  const auto found = std::ranges::find(ports, std::string_view(name != nullptr ? name : ""), &hone::TensorInfo::name);
  return found != ports.end() ? found->index : -1;
}

}  // namespace

int32_t TfLiteInterpreterGetSignatureCount(const TfLiteInterpreter* interpreter) {
  return std::ssize(interpreter->signatures);
}

const char* TfLiteInterpreterGetSignatureKey(const TfLiteInterpreter* interpreter, int32_t position) {
  return position >= 0 && position < std::ssize(interpreter->signatures) ? interpreter->signatures[position].key.c_str()
                                                                         : nullptr;
}

TfLiteSignatureRunner* TfLiteInterpreterGetSignatureRunner(const TfLiteInterpreter* interpreter, const char* key) {
  TfLiteSignatureRunner* runner = nullptr;
  interpreter->options.reporter.attempt([&] {
    const auto& all = interpreter->signatures;
    const auto found =
        key != nullptr ? std::ranges::find(all, std::string_view(key), &hone::SignatureInfo::key) : all.begin();
    hone::require(found != all.end(), "there is no signature {}", hone::quote(key != nullptr ? key : ""));
    hone::SignatureInfo signature = *found;
    std::ranges::sort(signature.inputs, {}, &hone::TensorInfo::name);
    std::ranges::sort(signature.outputs, {}, &hone::TensorInfo::name);
    runner = new TfLiteSignatureRunner{&interpreter->graphs.at(found->graph), std::move(signature)};
  });
  return runner;
}

void TfLiteSignatureRunnerDelete(TfLiteSignatureRunner* runner) { delete runner; }

size_t TfLiteSignatureRunnerGetInputCount(const TfLiteSignatureRunner* runner) {
  return runner->signature.inputs.size();
}
size_t TfLiteSignatureRunnerGetOutputCount(const TfLiteSignatureRunner* runner) {
  return runner->signature.outputs.size();
}

const char* TfLiteSignatureRunnerGetInputName(const TfLiteSignatureRunner* runner, int32_t position) {
  return name_at(runner->signature.inputs, position);
}

const char* TfLiteSignatureRunnerGetOutputName(const TfLiteSignatureRunner* runner, int32_t position) {
  return name_at(runner->signature.outputs, position);
}

TfLiteTensor* TfLiteSignatureRunnerGetInputTensor(TfLiteSignatureRunner* runner, const char* name) {
  return runner->graph->tensor(index_named(runner->signature.inputs, name));
}

const TfLiteTensor* TfLiteSignatureRunnerGetOutputTensor(const TfLiteSignatureRunner* runner, const char* name) {
  return runner->graph->tensor(index_named(runner->signature.outputs, name));
}

TfLiteStatus TfLiteSignatureRunnerResizeInputTensor(TfLiteSignatureRunner* runner, const char* name, const int* sizes,
                                                    int32_t rank) {
  return runner->graph->reporter().attempt(
      [&] { runner->graph->resize(index_named(runner->signature.inputs, name), sizes, rank); });
}

TfLiteStatus TfLiteSignatureRunnerAllocateTensors(TfLiteSignatureRunner* runner) {
  return runner->graph->reporter().attempt([&] { runner->graph->allocate(); });
}

TfLiteStatus TfLiteSignatureRunnerInvoke(TfLiteSignatureRunner* runner) {
  return runner->graph->reporter().attempt([&] { runner->graph->run(); });
}

TfLiteStatus TfLiteSignatureRunnerCancel(TfLiteSignatureRunner* runner) {
  return runner->graph->reporter().attempt([&] { runner->graph->cancel(); });
}
