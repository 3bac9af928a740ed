#include "tools/commands/own_options.h"

#include "passes/targets/target.h"
#include "tools/commands/quantize_settings.h"

namespace hone::tools {
namespace {

Option valued(std::string_view name, std::string_view placeholder, std::string_view help,
              std::function<void(Value)> set, Option::Form form = Option::Form::kValue) {
  return {.name = name, .help = help, .set = std::move(set), .form = form, .placeholder = placeholder};
}

}  // namespace

Option target_option(std::string& target) {
  return valued("target", "RUNTIME",
                "What is to load the file: litert, which is the default, a version such as tflite-2.14, tflite-micro, "
                "onert or c",
                [&](Value value) { target = find_target(value).name; });
}

Option narrowing_option(ImportOptions& import) {
  return switch_option("narrow_doubles", "Do the model's float64 arithmetic in float32",
                       [&] { import.narrows_doubles = true; });
}

OptionList picture_options(ImageOptions& images) {
  return {
      valued(
          "mean", "NUMBER", "Subtracted from pixels; one value, or one for each channel",
          [&](Value value) { images.mean = parse_numbers<double>(value); }, Option::Form::kList),
      valued(
          "std", "NUMBER", "Then divides them; with values under 1, both are for pixels of 0..1",
          [&](Value value) { images.deviation = parse_numbers<double>(value); }, Option::Form::kList),
      switch_option("bgr", "The model takes blue first; --mean and --std are in its order",
                    [&] { images.is_bgr = true; }),
      valued("resize", "HOW", "stretch, which is the default, crop or letterbox",
             [&](Value value) { images.resize = parse_resize(value); }),
      valued("crop_fraction", "F", "Crop to this part of the picture's centre; 224 from 256 is 0.875",
             [&](Value value) { images.crop_fraction = parse_finite<double>(value); }),
  };
}

OptionList output_options(Stage& stage) {
  return {
      switch_option("nhwc_io", "Turn NCHW inputs and outputs into NHWC ones",
                    [&] {
                      stage.passes.insert(stage.passes.end(), {{Pass::kNhwcInputs}, {Pass::kNhwcOutputs}});
                    }),
      switch_option("fold_normalization", "Put --mean, --std and --bgr into the model, which then takes raw pixels",
                    [&] { stage.folds_normalization = true; }),
      valued("labels", "PATH", "Store the names of the classes in this file with the model",
             [&](Value value) { stage.labels = value; }),
      target_option(stage.target),
  };
}

OptionList precision_options(QuantizeOptions& settings) {
  return {
      valued(
          "layer", "PATTERN=TYPE[,GRANULARITY]", "The type of the layers whose outputs match, as in 'head/*=int16'",
          [&](Value value) { settings.layers.push_back(parse_layer_precision(value)); }, Option::Form::kRepeated),
      valued(
          "state", "OUTPUT=INPUT", "An output that is fed back to an input, and needs its scale",
          [&](Value value) { settings.state.push_back(parse_state_pair(value)); }, Option::Form::kRepeated),
      valued("min_sqnr", "DB", "Raise the cheapest layers to int16 or float32 until every output reaches this",
             [&](Value value) { settings.min_sqnr = parse_finite<double>(value); }),
  };
}

}  // namespace hone::tools
