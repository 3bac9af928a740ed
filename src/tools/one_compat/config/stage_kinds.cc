#include "tools/one_compat/config/stage_kinds.h"

#include <algorithm>
#include <array>

#include "formats/text/spelling.h"
#include "tools/one_compat/config/stage_options.h"
#include "tools/one_compat/config/tasks.h"

namespace hone::tools {
namespace {

constexpr std::array<StageKind, 12> kStageKinds = {{
    {"one-import-tf", "Import a frozen graph or a SavedModel",
     "-i model.pb -o model.circle -I input -s 1,224,224,3 -O scores", [] { return import_task(import_tf_options); }},
    {"one-import-tflite", "Import a TFLite model", "-i model.tflite -o model.circle",
     [] { return import_task(file_options); }},
    {"one-import-bcq", "Import a TensorFlow model with BCQ weights", "-i model.pb -o model.circle -I input -O scores",
     [] { return import_task(import_bcq_options); }},
    {"one-import-onnx", "Import an ONNX model", "-i model.onnx -o model.circle",
     [] { return import_task(import_onnx_options); }},
    {"one-resize", "Change the shapes of a model's inputs", "-i model.circle -o batch.circle -s '[4,224,224,3]'",
     resize_task},
    {"one-optimize", "Run the passes that the options name", "-i model.circle -o model.opt.circle -O1", optimize_task},
    {"one-quantize", "Quantise a model", "-i model.circle -o model.q8.circle -d samples.h5 --granularity channel",
     quantize_task},
    {"one-partition", "Cut a model into parts for several backends", "--input_file model.circle --part_file model.part",
     partition_task},
    {"one-pack", "Put a model into an nnpackage", "-i model.circle -o packages", pack_task},
    {"one-codegen", "Have a backend generate code", "-b c -- model.q8.circle firmware --prefix wake", codegen_task,
     true},
    {"one-profile", "Have a backend time a model", "-b hone -- model.circle --threads 2", profile_task, true},
    {"one-infer", "Have a driver run a model", "-d hone -- model.circle --input picture.npy", infer_task, true},
}};

}  // namespace

std::span<const StageKind> stage_kinds() { return kStageKinds; }

std::vector<std::string_view> stage_names() {
  std::vector<std::string_view> names(kStageKinds.size());
  std::ranges::transform(kStageKinds, names.begin(), &StageKind::name);
  return names;
}

const StageKind& find_stage_kind(std::string_view name) {
  const auto* kind = std::ranges::find(kStageKinds, name, &StageKind::name);
  if (kind == kStageKinds.end())
    fail("there is no command {}; did you mean '{}'?", quote(name), nearest_name(name, stage_names()));
  return *kind;
}

}  // namespace hone::tools
