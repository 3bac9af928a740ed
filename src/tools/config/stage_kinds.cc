#include "tools/config/stage_kinds.h"

#include <array>

#include "tools/config/stage_options.h"

namespace hone::tools {
namespace {

constexpr std::array<StageKind, 11> kStageKinds = {{
    {"one-import-tf", import_tf_options},
    {"one-import-tflite", common_options},
    {"one-import-bcq", import_bcq_options},
    {"one-import-onnx", import_onnx_options},
    {"one-optimize", optimize_options},
    {"one-quantize", quantize_options},
    {"one-partition"},
    {"one-pack"},
    {"one-codegen"},
    {"one-profile"},
    {"one-infer"},
}};

}  // namespace

OptionList common_options(Stage& stage) {
  return {
      {"input_path", [&](const std::string& value) { stage.input = value; }},
      {"output_path", [&](const std::string& value) { stage.output = value; }},
      // Hone always says all that it has to say.
      {"verbose", [](const std::string& value) { parse_boolean(value); }},
  };
}

std::span<const StageKind> stage_kinds() { return kStageKinds; }

}  // namespace hone::tools
