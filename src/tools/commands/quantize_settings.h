// The quantiser's options as users spell them: in flags, in ONE's quant_config file, and in the line that is printed.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hone/compiler.h"

namespace hone::tools {

std::string setting_name(DataType type);
std::string setting_name(Granularity granularity);
std::string setting_name(RangeMethod method);

/// The types that layers, inputs and outputs can have.
std::vector<DataType> activation_types();
DataType parse_activation_type(std::string_view name);
Granularity parse_granularity(std::string_view name);
RangeMethod parse_range_method(std::string_view name);

/// From PATTERN=TYPE.
LayerPrecision parse_layer_precision(std::string_view text);

/// From OUTPUT=INPUT.
StatePair parse_state_pair(std::string_view text);

/// ONE's JSON file of layers and their types.
struct QuantConfig {
  std::optional<DataType> type;
  std::optional<Granularity> granularity;
  std::vector<LayerPrecision> layers;
};

using LayerTest = std::function<bool(std::string_view pattern)>;

/// `has_layer` decides between an entry and its alternate. Without it, the file is read for its faults and defaults.
QuantConfig read_quant_config(const std::filesystem::path& path, const LayerTest& has_layer);
QuantConfig read_quant_config(const std::filesystem::path& path);

/// The flags whose defaults follow from others.
struct SchemeRequest {
  std::optional<DataType> type;
  std::optional<Granularity> granularity;
  std::optional<RangeMethod> ranges;
  /// The flags that were given for one method of choosing ranges.
  std::map<std::string, RangeMethod> range_parameters;

  /// A flag counts for more than a default of the file.
  void apply_to(QuantizeOptions& options, const QuantConfig& file) const;
};

/// The lists are empty, unless each input or output has its own type.
std::string describe_settings(const QuantizeOptions& options, std::span<const DataType> input_types,
                              std::span<const DataType> output_types);

}  // namespace hone::tools
