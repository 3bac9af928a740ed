// Models and interpreters.

#include <memory>

#include "base/check.h"
#include "base/platform/utf8_names.h"
#include "tflite_c/handles.h"

using namespace hone::tflite_c;

namespace {

template <class Source>
TfLiteModel* load_model(const void* given, const Source& source, const Reporter& reporter) {
  TfLiteModel* model = nullptr;
  reporter.attempt([&] {
    hone::require(given != nullptr, "the model is NULL");
    model = new TfLiteModel{hone::Model::load(source())};
  });
  return model;
}

int entry_at(const std::vector<int>& indices, int position) {
  return position >= 0 && position < std::ssize(indices) ? indices[position] : -1;
}

}  // namespace

// Bindings compare this with the release whose functions they need.
const char* TfLiteVersion() { return "2.17.1"; }
const char* TfLiteExtensionApisVersion() { return TfLiteVersion(); }
int TfLiteSchemaVersion() { return 3; }

TfLiteModel* TfLiteModelCreateWithErrorReporter(const void* file, size_t bytes, TfLiteErrorReporter reporter,
                                                void* user_data) {
  return load_model(file, [&] { return std::span(static_cast<const std::byte*>(file), bytes); }, {reporter, user_data});
}

TfLiteModel* TfLiteModelCreateFromFileWithErrorReporter(const char* path, TfLiteErrorReporter reporter,
                                                        void* user_data) {
  return load_model(path, [&] { return hone::utf8_path(path); }, {reporter, user_data});
}

TfLiteModel* TfLiteModelCreate(const void* file, size_t bytes) {
  return TfLiteModelCreateWithErrorReporter(file, bytes, nullptr, nullptr);
}

TfLiteModel* TfLiteModelCreateFromFile(const char* path) {
  return TfLiteModelCreateFromFileWithErrorReporter(path, nullptr, nullptr);
}

void TfLiteModelDelete(TfLiteModel* model) { delete model; }

TfLiteInterpreter* TfLiteInterpreterCreate(const TfLiteModel* model, const TfLiteInterpreterOptions* options) {
  const Reporter reporter = options != nullptr ? options->reporter : Reporter();
  std::unique_ptr<TfLiteInterpreter> made;
  const TfLiteStatus status = reporter.attempt([&] {
    hone::require(model != nullptr, "the model is NULL");
    const hone::Model& source = model->model;
    made = std::make_unique<TfLiteInterpreter>(
        TfLiteInterpreter{source, options != nullptr ? *options : TfLiteInterpreterOptions(), source.signatures()});
    const hone::SignatureInfo main{.inputs = source.inputs(), .outputs = source.outputs()};
    for (const hone::TensorInfo& input : main.inputs) made->inputs.push_back(input.index);
    for (const hone::TensorInfo& output : main.outputs) made->outputs.push_back(output.index);
    made->graphs.try_emplace(0, *made, main);
    for (const hone::SignatureInfo& signature : made->signatures)
      made->graphs.try_emplace(signature.graph, *made, signature);
    for (const std::string& what : made->options.unused)
      reporter.report(fmt::format("{} is not used: Hone's own kernels run the model", what).c_str());
  });
  return status == kTfLiteOk ? made.release() : nullptr;
}

void TfLiteInterpreterDelete(TfLiteInterpreter* interpreter) { delete interpreter; }

TfLiteStatus TfLiteInterpreterModifyGraphWithDelegate(const TfLiteInterpreter* interpreter, TfLiteDelegate* delegate) {
  if (!xnnpack_threads(delegate)) {
    interpreter->options.reporter.report("the delegate is not used: Hone's own kernels run the model");
    return kTfLiteApplicationError;
  }
  TfLiteInterpreterOptionsAddDelegate(&const_cast<TfLiteInterpreter*>(interpreter)->options, delegate);
  return kTfLiteOk;
}

int32_t TfLiteInterpreterGetInputTensorCount(const TfLiteInterpreter* interpreter) {
  return std::ssize(interpreter->inputs);
}
int32_t TfLiteInterpreterGetOutputTensorCount(const TfLiteInterpreter* interpreter) {
  return std::ssize(interpreter->outputs);
}
const int* TfLiteInterpreterInputTensorIndices(const TfLiteInterpreter* interpreter) {
  return interpreter->inputs.data();
}
const int* TfLiteInterpreterOutputTensorIndices(const TfLiteInterpreter* interpreter) {
  return interpreter->outputs.data();
}

int32_t TfLiteInterpreterGetInputTensorIndex(const TfLiteInterpreter* interpreter, int32_t position) {
  return entry_at(interpreter->inputs, position);
}

int32_t TfLiteInterpreterGetOutputTensorIndex(const TfLiteInterpreter* interpreter, int32_t position) {
  return entry_at(interpreter->outputs, position);
}

TfLiteTensor* TfLiteInterpreterGetTensor(const TfLiteInterpreter* interpreter, int index) {
  return interpreter->main().tensor(index);
}

TfLiteTensor* TfLiteInterpreterGetInputTensor(const TfLiteInterpreter* interpreter, int32_t position) {
  return interpreter->main().tensor(entry_at(interpreter->inputs, position));
}

const TfLiteTensor* TfLiteInterpreterGetOutputTensor(const TfLiteInterpreter* interpreter, int32_t position) {
  return interpreter->main().tensor(entry_at(interpreter->outputs, position));
}

TfLiteStatus TfLiteInterpreterResizeInputTensor(TfLiteInterpreter* interpreter, int32_t position, const int* sizes,
                                                int32_t rank) {
  return interpreter->options.reporter.attempt(
      [&] { interpreter->main().resize(entry_at(interpreter->inputs, position), sizes, rank); });
}

TfLiteStatus TfLiteInterpreterAllocateTensors(TfLiteInterpreter* interpreter) {
  return interpreter->options.reporter.attempt([&] { interpreter->main().allocate(); });
}

TfLiteStatus TfLiteInterpreterInvoke(TfLiteInterpreter* interpreter) {
  return interpreter->options.reporter.attempt([&] { interpreter->main().run(); });
}

TfLiteStatus TfLiteInterpreterCancel(const TfLiteInterpreter* interpreter) {
  return interpreter->options.reporter.attempt([&] {
    for (auto& entry : interpreter->graphs) entry.second.cancel();
  });
}

TfLiteStatus TfLiteInterpreterResetVariableTensors(TfLiteInterpreter* interpreter) {
  return interpreter->options.reporter.attempt([&] { interpreter->main().reset(); });
}
