#include "tools/data/stored_scaling.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "formats/metadata/edge_metadata.h"
#include "tools/data/image_layout.h"

namespace hone::tools {
namespace {

/// TFLite's metadata has no word for blue first. Others see colours that are not RGB, and so refuse the model.
std::string blue_first_entry(const Tensor& input) { return "hone_bgr:" + input.name; }

std::vector<float> shortened(const std::vector<double>& values) {
  const bool are_equal = std::ranges::count(values, values[0]) == std::ssize(values);
  return {values.begin(), are_equal ? values.begin() + 1 : values.end()};
}

}  // namespace

void annotate_stored_scaling(Tensor& form, const Module& module, std::size_t position) {
  if (const Bytes metadata = find_edge_metadata(module); metadata.present())
    form.annotations.set(StoredScaling{
        metadata, position, std::ranges::count(module.metadata, blue_first_entry(form), &Metadata::name) > 0});
}

std::optional<Normalization> stored_scaling(const Tensor& form) {
  const auto* stored = form.annotations.find<StoredScaling>();
  const std::optional<ImageLayout> layout = stored != nullptr ? ImageLayout::find(form) : std::nullopt;
  const std::optional<PictureMetadata> picture =
      layout ? read_picture_metadata(stored->metadata, stored->position) : std::nullopt;
  if (!picture) return std::nullopt;
  const int channels = layout->size.channels;
  const auto spread = [&](const std::vector<float>& values, bool divides) {
    const auto is_sound = [&](float value) { return std::isfinite(value) && (!divides || value != 0); };
    require((values.size() == 1 || std::ssize(values) == channels) && std::ranges::all_of(values, is_sound),
            "the normalisation in the model's metadata does not fit input {}; give --mean and --std", quote(form.name));
    return values.size() == 1 ? std::vector<double>(channels, values[0])
                              : std::vector<double>(values.begin(), values.end());
  };
  return Normalization{spread(picture->mean, false), spread(picture->deviation, true), stored->is_bgr && channels >= 3};
}

void store_scaling(Module& module, std::size_t position, const Normalization& normalization) {
  using Colors = PictureMetadata::Colors;
  const Graph& graph = module.main();
  const std::size_t channels = normalization.mean.size();
  const PictureMetadata picture{shortened(normalization.mean), shortened(normalization.deviation),
                                channels == 1                            ? Colors::kGrey
                                : channels == 3 && !normalization.is_bgr ? Colors::kRgb
                                                                         : Colors::kOther};
  const std::string name = blue_first_entry(graph.tensors[graph.inputs[position]]);
  std::erase_if(module.metadata, [&](const Metadata& entry) { return entry.name == name; });
  if (normalization.is_bgr) module.metadata.push_back({name, Bytes(std::vector<std::uint8_t>{1})});
  if (read_picture_metadata(find_edge_metadata(module), position) == picture) return;
  std::vector<EdgeEdit> inputs = unchanged_edges(graph.inputs.size());
  inputs[position].picture = picture;
  edit_edge_metadata(module, inputs, unchanged_edges(graph.outputs.size()));
}

void drop_stale_ranges(Module& module, const Graph& before) {
  if (!find_edge_metadata(module).present()) return;
  bool has_any = false;
  const auto edits = [&](const std::vector<TensorId>& now, const std::vector<TensorId>& then) {
    std::vector<EdgeEdit> all = unchanged_edges(now.size());
    for (EdgeEdit& edit : all)
      has_any |= edit.drops_range =
          module.main().tensors[now[edit.source]].type != before.tensors[then[edit.source]].type;
    return all;
  };
  const std::vector<EdgeEdit> inputs = edits(module.main().inputs, before.inputs);
  const std::vector<EdgeEdit> outputs = edits(module.main().outputs, before.outputs);
  if (has_any) edit_edge_metadata(module, inputs, outputs);
}

}  // namespace hone::tools
