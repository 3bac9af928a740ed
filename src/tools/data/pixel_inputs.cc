#include "tools/data/pixel_inputs.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "formats/samples/values.h"
#include "graph/numbered_metadata.h"
#include "ops/schema/infer_shapes.h"
#include "ops/schema/option_keys.h"
#include "passes/builder/movement.h"
#include "quantize/quantize.h"
#include "tools/data/image_layout.h"
#include "tools/data/input_files.h"
#include "tools/data/stored_scaling.h"

namespace hone::tools {
namespace {

constexpr std::pair<float, float> kRawPixels = {0, 255};

/// The entry holds doubles: the means, the deviations, and 1 for BGR or else 0.
std::string entry_name(const Tensor& input) { return "hone_normalization:" + input.name; }

Metadata encode_normalization(const Tensor& input, const Normalization& normalization) {
  std::vector<double> values = normalization.mean;
  values.insert(values.end(), normalization.deviation.begin(), normalization.deviation.end());
  values.push_back(normalization.is_bgr ? 1 : 0);
  return {entry_name(input), Bytes(std::move(values))};
}

Normalization decode_normalization(const Metadata& entry, const Tensor& input) {
  const std::optional<ImageLayout> layout = ImageLayout::find(input);
  const std::vector<double> values = stored_values(DataType::kFloat64, entry.data.view());
  const int channels = layout ? layout->size.channels : 0;
  require(layout && std::ssize(values) == 2 * channels + 1 && (values.back() == 0 || channels >= 3),
          "metadata {} does not fit its input", quote(entry.name));
  return {
      {values.begin(), values.begin() + channels}, {values.begin() + channels, values.end() - 1}, values.back() != 0};
}

/// Of several, only those in colour: features and state have as many axes as a grey picture.
std::vector<TensorId> picture_inputs(const Graph& graph, bool may_be_quantized) {
  std::vector<TensorId> ids = graph.inputs;
  std::erase_if(ids, [&](TensorId id) {
    const Tensor& input = graph.tensors[id];
    return !(input.type == DataType::kFloat32 || (may_be_quantized && input.is_quantized())) ||
           !ImageLayout::find(input);
  });
  if (ids.size() > 1)
    std::erase_if(ids, [&](TensorId id) { return ImageLayout::find(graph.tensors[id])->size.channels != 3; });
  return ids;
}

build::Term normalized(build::Term pixels, const ImageLayout& layout, const Normalization& normalization) {
  const std::int32_t channels = layout.size.channels;
  std::vector<float> weights(channels * channels);
  std::vector<float> bias;
  for (std::int32_t channel = 0; channel < channels; ++channel) {
    const double deviation = normalization.deviation[channel];
    weights[channel * channels + normalization.source_of(channel)] = static_cast<float>(1 / deviation);
    bias.push_back(static_cast<float>(-normalization.mean[channel] / deviation));
  }
  build::Emitter& emitter = pixels.emitter();
  if (!layout.has_batch_axis) pixels = build::expand_dims(pixels, layout.has_channels_first && channels == 1 ? 1 : 0);
  if (layout.has_channels_first) pixels = build::move_axis(pixels, 1, 3);
  build::Term values = emitter.apply(
      Op::CONV_2D, {pixels, emitter.constant({channels, 1, 1, channels}, weights), emitter.constant({channels}, bias)},
      Options().set(opt::padding, Padding::kValid).set(opt::stride_h, 1).set(opt::stride_w, 1));
  if (layout.has_channels_first) values = build::move_axis(values, 3, 1);
  return layout.has_batch_axis ? values : build::squeeze(values, {layout.has_channels_first && channels == 1 ? 1 : 0});
}

void fold_input(Module& module, TensorId id, const ImageOptions& options) {
  Graph& graph = module.main();
  const Tensor input = graph.tensors[id];
  require(std::ranges::count(module.metadata, entry_name(input), &Metadata::name) == 0,
          "the normalisation of input {} is folded already", quote(input.name));
  require(std::ranges::count(graph.outputs, id) == 0, "input {} is an output too, so its meaning cannot change",
          quote(input.name));
  const std::size_t position = std::ranges::find(graph.inputs, id) - graph.inputs.begin();
  const std::optional<Normalization> stored = scaling_in_place_of(options, input_form(module, 0, position));
  if (!stored) options.require_scaling(input.name);
  const ImageLayout layout = *ImageLayout::find(input);
  const Normalization normalization = stored.value_or(options.normalization(layout.size.channels));
  const NodeId own_nodes = graph.node_count();
  build::Emitter emitter(graph);
  emitter.set_label(input.name + "/normalized");
  const TensorId result = emitter.place(normalized(emitter.term(id), layout, normalization));
  for (NodeId node = 0; node < own_nodes; ++node) std::ranges::replace(graph.nodes[node].inputs, id, result);
  module.metadata.push_back(encode_normalization(input, normalization));
  store_scaling(module, position, ImageOptions().normalization(layout.size.channels));
}

/// The values of black and of white, if all channels share them and they lie on either side of 0.
std::optional<std::pair<float, float>> span_of_pixels(const Normalization& normalization) {
  const double mean = normalization.mean[0];
  const double deviation = normalization.deviation[0];
  const auto channels = std::ssize(normalization.mean);
  if (std::ranges::count(normalization.mean, mean) != channels ||
      std::ranges::count(normalization.deviation, deviation) != channels || mean < 0 || mean > 255 || deviation < 0)
    return std::nullopt;
  return std::pair(static_cast<float>(-mean / deviation), static_cast<float>((255 - mean) / deviation));
}

}  // namespace

std::optional<Normalization> scaling_in_place_of(const ImageOptions& options, const Tensor& form) {
  std::optional<Normalization> stored = options.has_scaling() ? std::nullopt : stored_scaling(form);
  if (stored) stored->is_bgr |= options.normalization(static_cast<int>(stored->mean.size())).is_bgr;
  return stored;
}

void record_scaling(Module& module, const ImageOptions& options) {
  in_module(module, [&] {
    const Graph& graph = module.main();
    for (const TensorId id : picture_inputs(graph, true)) {
      const std::size_t position = std::ranges::find(graph.inputs, id) - graph.inputs.begin();
      const Tensor form = input_form(module, 0, position);
      if (folded_into(form) != nullptr) continue;
      if (options.has_scaling()) {
        store_scaling(module, position, options.normalization(ImageLayout::find(form)->size.channels));
      } else if (const auto stored = options.is_bgr ? scaling_in_place_of(options, form) : std::nullopt) {
        store_scaling(module, position, *stored);
      }
    }
  });
}

std::vector<std::string> fold_normalization(Module& module, const ImageOptions& options) {
  in_module(module, [&] {
    const std::vector<TensorId> inputs = picture_inputs(module.main(), false);
    require(!inputs.empty(),
            "--fold-normalization needs a float input that takes pictures, with a fixed number of channels; the model "
            "has {}",
            list_inputs(module.main()));
    for (const TensorId id : inputs) fold_input(module, id, options);
    infer_shapes(module);
  });
  return drop_numbered_metadata(module);
}

void mark_pixel_inputs(Module& module, const QuantizeOptions& options) {
  Graph& graph = module.main();
  for (std::size_t position = 0; position < graph.inputs.size(); ++position) {
    const Tensor form = input_form(module, 0, position);
    const auto* own = form.annotations.find<EdgeType>();
    const std::optional<DataType> asked = own != nullptr ? own->type : options.input_type;
    Annotations& annotations = graph.tensors[graph.inputs[position]].annotations;
    if (folded_into(form) != nullptr) {
      annotations.set(EdgeType{asked.value_or(DataType::kUInt8), kRawPixels});
    } else if ((asked ? asked : options.type) == DataType::kUInt8 && form.type == DataType::kFloat32) {
      // MediaPipe gives a UINT8 input the pixels themselves, whatever its scale.
      const std::optional<Normalization> stored = in_module(module, [&] { return stored_scaling(form); });
      if (const auto span = stored ? span_of_pixels(*stored) : std::nullopt)
        annotations.set(EdgeType{DataType::kUInt8, span});
    }
  }
}

void narrow_pixel_inputs(Module& quantized, const Graph& marked) {
  Graph& graph = quantized.main();
  for (std::size_t position = 0; position < graph.inputs.size(); ++position) {
    const TensorId id = graph.inputs[position];
    const auto* edge = marked.tensors[marked.inputs[position]].annotations.find<EdgeType>();
    if (edge == nullptr || edge->range != kRawPixels || edge->type != DataType::kUInt8 ||
        !is_float(graph.tensors[id].type))
      continue;
    const TensorId real = graph.add(Tensor(graph.tensors[id]));
    graph.tensors[real].name += "/float";
    for (Node& node : graph.nodes) std::ranges::replace(node.inputs, id, real);
    graph.tensors[id].type = DataType::kUInt8;
    graph.tensors[id].quantization = {{1}, {0}};
    graph.add(Node{.op = Op::DEQUANTIZE, .inputs = {id}, .outputs = {real}});
  }
}

Samples with_drawn_pixels(const Module& module, Samples drawn) {
  for (std::size_t position = 0; position < module.main().inputs.size(); ++position) {
    const Tensor form = input_form(module, 0, position);
    if (folded_into(form) == nullptr || form.type != DataType::kFloat32) continue;
    drawn.at = [at = drawn.at, position](std::int64_t number) {
      Sample sample = at(number);
      const std::span<const float> values = sample[position].data.as<float>();
      std::vector<float> pixels(values.size());
      std::ranges::transform(values, pixels.begin(), [](float value) { return std::round((value + 5) * 25.5F); });
      sample[position].data = Bytes(std::move(pixels));
      return sample;
    };
  }
  return drawn;
}

Tensor input_form(const Module& module, int graph, std::size_t position) {
  Tensor form = module.graphs[graph].tensors[module.graphs[graph].inputs[position]];
  const auto entry = std::ranges::find(module.metadata, entry_name(form), &Metadata::name);
  if (graph == 0 && entry != module.metadata.end())
    form.annotations.set(in_module(module, [&] { return decode_normalization(*entry, form); }));
  if (graph == 0) annotate_stored_scaling(form, module, position);
  return form;
}

Tensor on_scale_of(const Tensor& form, Tensor given) {
  const Normalization* to_undo = folded_into(form);
  const Normalization* to_apply = folded_into(given);
  if ((to_undo == nullptr) == (to_apply == nullptr)) return given;
  const std::optional<ImageLayout> layout = ImageLayout::find(given);
  require(layout && layout->size.channels == std::ssize((to_undo != nullptr ? to_undo : to_apply)->mean),
          "input {} takes pictures, which {} does not fit", quote(form.name), to_string(given.shape));
  std::vector<double> values = layout->to_channels_last(real_values(given, given.data.view()), given.shape);
  values =
      layout->from_channels_last(to_undo != nullptr ? to_undo->undo(values) : to_apply->apply(values), given.shape);
  return make_constant(given.name, given.shape, std::vector<float>(values.begin(), values.end()));
}

}  // namespace hone::tools
