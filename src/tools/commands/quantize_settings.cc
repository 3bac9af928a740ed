#include "tools/commands/quantize_settings.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "formats/text/json_file.h"
#include "quantize/quantize.h"

namespace hone::tools {
namespace {

template <class T>
T parse_named(std::string_view name, const std::vector<T>& values) {
  std::vector<std::string> names;
  for (const T value : values) {
    if (to_lower(name) == setting_name(value)) return value;
    names.push_back(quote(setting_name(value)));
  }
  fail("{} is not supported; {} are", quote(name), join(names, ", "));
}

std::vector<LayerPrecision> read_layers(const Json& entry) {
  check_keys(entry, {"name", "names", "dtype", "granularity", "alternate"});
  require(entry.contains("dtype"), "it needs a 'dtype'");
  require(entry.contains("name") || entry.contains("names"), "it needs a 'name' or 'names'");
  LayerPrecision precision;
  with_key(entry, "dtype", [&](const Json& value) { precision.type = parse_activation_type(text_of(value)); });
  with_key(entry, "granularity", [&](const Json& value) { precision.granularity = parse_granularity(text_of(value)); });
  std::vector<LayerPrecision> layers;
  const auto add = [&](const Json& name) { layers.emplace_back(precision).pattern = text_of(name); };
  with_key(entry, "name", add);
  with_each(entry, "names", add);
  return layers;
}

/// An entry's `alternate` is the entry that stands in for it in a model that lacks one of its layers.
void read_entry(const Json& entry, const LayerTest& has_layer, std::vector<LayerPrecision>& all) {
  std::vector<LayerPrecision> layers = read_layers(entry);
  with_key(entry, "alternate", [&](const Json& alternate) {
    std::vector<LayerPrecision> others = read_layers(alternate);
    require(!alternate.contains("alternate"), "it cannot have an alternate of its own");
    const auto is_there = [&](const LayerPrecision& layer) { return has_layer(layer.pattern); };
    if (!std::ranges::all_of(layers, is_there)) layers = std::move(others);
  });
  all.insert(all.end(), layers.begin(), layers.end());
}

std::string describe_edge_types(std::span<const DataType> each, DataType all) {
  std::vector<std::string> names(each.size());
  std::ranges::transform(each, names.begin(), [](DataType type) { return setting_name(type); });
  return each.empty() ? setting_name(all) : join(names, ",");
}

std::string describe_ranges(const QuantizeOptions& options) {
  if (options.ranges == RangeMethod::kPercentile)
    return fmt::format("percentiles {} and {}", options.min_percentile, options.max_percentile);
  if (options.ranges != RangeMethod::kMovingAverage) return setting_name(options.ranges) + " ranges";
  return fmt::format("a moving average over batches of {} at {}", options.moving_average_batch,
                     options.moving_average_constant);
}

}  // namespace

std::string setting_name(DataType type) { return to_lower(type_name(type)); }

std::string setting_name(Granularity granularity) { return granularity == Granularity::kLayer ? "layer" : "channel"; }

std::string setting_name(RangeMethod method) {
  constexpr std::array kNames = {"min-max", "percentile", "moving-average", "least-error"};
  return kNames.at(static_cast<std::size_t>(method));
}

std::vector<DataType> activation_types() {
  return {DataType::kFloat32, DataType::kUInt8, DataType::kInt8, DataType::kInt16};
}

DataType parse_activation_type(std::string_view name) { return parse_named(name, activation_types()); }

Granularity parse_granularity(std::string_view name) {
  return parse_named<Granularity>(name, {Granularity::kLayer, Granularity::kChannel});
}

RangeMethod parse_range_method(std::string_view name) {
  using enum RangeMethod;
  return parse_named<RangeMethod>(name, {kLeastError, kMinMax, kPercentile, kMovingAverage});
}

LayerPrecision parse_layer_precision(std::string_view text) {
  const std::size_t mark = text.rfind('=');
  require(mark != std::string_view::npos && mark > 0, "{} is not PATTERN=TYPE", quote(text));
  const std::string_view form = text.substr(mark + 1);
  const std::size_t comma = form.find(',');
  LayerPrecision layer{.pattern = std::string(text.substr(0, mark)),
                       .type = parse_activation_type(form.substr(0, comma))};
  if (comma != std::string_view::npos) layer.granularity = parse_granularity(form.substr(comma + 1));
  return layer;
}

StatePair parse_state_pair(std::string_view text) {
  const std::size_t mark = text.find('=');
  require(mark != std::string_view::npos && mark > 0 && mark + 1 < text.size(), "{} is not OUTPUT=INPUT", quote(text));
  return {std::string(text.substr(0, mark)), std::string(text.substr(mark + 1))};
}

QuantConfig read_quant_config(const std::filesystem::path& path, const LayerTest& has_layer) {
  QuantConfig config;
  with_json_file(path, [&](const Json& root) {
    // ONE's editor and its search for mixed precision note the model for which they wrote the file.
    check_keys(root, {"default_quantization_dtype", "default_granularity", "layers", "model_path"});
    with_key(root, "default_quantization_dtype",
             [&](const Json& value) { config.type = parse_activation_type(text_of(value)); });
    with_key(root, "default_granularity",
             [&](const Json& value) { config.granularity = parse_granularity(text_of(value)); });
    with_each(root, "layers", [&](const Json& entry) { read_entry(entry, has_layer, config.layers); });
  });
  return config;
}

QuantConfig read_quant_config(const std::filesystem::path& path) {
  return read_quant_config(path, [](std::string_view) { return true; });
}

void SchemeRequest::apply_to(QuantizeOptions& options, const QuantConfig& file) const {
  const DataType weights = options.weight_type.value_or(DataType::kInt8);
  options.type = type ? type : file.type;
  const Granularity usual = activation_type(options) == DataType::kUInt8 ? Granularity::kLayer : Granularity::kChannel;
  options.granularity = granularity.value_or(file.granularity.value_or(usual));
  options.ranges = ranges.value_or(range_parameters.empty() ? options.ranges : range_parameters.begin()->second);
  for (const auto& [flag, method] : range_parameters)
    require(method == options.ranges, "{} is for --ranges {}", flag, setting_name(method));
  const bool has_wide_layers = options.min_sqnr || !options.layers.empty() || !file.layers.empty();
  require(weights != DataType::kInt16 || !is_8_bit(activation_type(options)) || has_wide_layers,
          "int16 weights are for int16 layers, and there are none");
  check_options(options);
}

std::string describe_settings(const QuantizeOptions& options, std::span<const DataType> input_types,
                              std::span<const DataType> output_types) {
  const bool is_float = activation_type(options) == DataType::kFloat32;
  const DataType weights = weight_type_for(activation_type(options), options);
  std::vector<std::string> parts = {setting_name(activation_type(options))};
  if (weights != activation_type(options)) parts[0] += fmt::format(" with {} weights", setting_name(weights));
  if (weights != DataType::kFloat16) parts.push_back("one scale a " + setting_name(options.granularity));
  if (!is_float) parts.push_back(describe_ranges(options));
  const auto add_edges = [&](std::span<const DataType> each, std::optional<DataType> all, const char* noun) {
    if (names_scheme(options) || all || !each.empty())
      parts.push_back(describe_edge_types(each, all.value_or(activation_type(options))) + noun);
  };
  add_edges(input_types, options.input_type, " inputs");
  add_edges(output_types, options.output_type, " outputs");
  if (!options.equalize) parts.emplace_back("no equalisation");
  if (!options.correct_bias) parts.emplace_back("no bias correction");
  if (!options.compensate_rounding) parts.emplace_back("no compensation");
  for (const DataType type : activation_types()) {
    const auto count = std::ranges::count(options.layers, type, &LayerPrecision::type);
    if (count > 0) parts.push_back(fmt::format("{} named {}", count, setting_name(type)));
  }
  if (!names_scheme(options)) parts.emplace_back("raised where the answers need it");
  if (options.min_sqnr) parts.push_back(fmt::format("at least {} dB", *options.min_sqnr));
  return join(parts, ", ");
}

}  // namespace hone::tools
