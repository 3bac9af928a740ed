#include "tools/inspect/option_text.h"

#include <fmt/format.h>

#include "base/text.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"

namespace hone::tools {
namespace {

std::string value_text(const OptionValue& option) {
  return std::visit(
      []<class T>(const T& value) {
        if constexpr (std::is_same_v<T, std::string>) {
          return printable(value);
        } else if constexpr (std::is_scalar_v<T>) {
          return fmt::format("{}", value);
        } else {
          return fmt::format("[{}]", fmt::join(value, ", "));
        }
      },
      option);
}

/// ONE's wording for convolutions and pools.
std::string window_text(const Operator& declared, const Options& options) {
  std::vector<std::string> parts;
  const auto add_pair = [&](std::string_view title, const auto& width, const auto& height) {
    if (!declared.has_option(width.name)) return;
    parts.push_back(fmt::format("{} W:H = {}:{}", title, options.get(width), options.get(height)));
  };
  add_pair("Filter", opt::filter_w, opt::filter_h);
  add_pair("Stride", opt::stride_w, opt::stride_h);
  add_pair("Dilation", opt::dilation_w, opt::dilation_h);
  parts.push_back(fmt::format("Padding = {}", opt::kPaddingNames.at(static_cast<int>(options.get(opt::padding)))));
  if (declared.has_option(opt::depth_multiplier.name)) {
    parts.push_back(fmt::format("DepthMultiplier = {}", options.get(opt::depth_multiplier)));
  }
  return join(parts, ", ");
}

}  // namespace

std::vector<std::pair<std::string_view, OptionValue>> named_options(const Node& node) {
  std::vector<std::pair<std::string_view, OptionValue>> options;
  const Operator* declared = find_operator(node);
  if (declared == nullptr) return options;
  for (const OptionField& field : declared->options.fields) {
    OptionValue& value = options.emplace_back(field.name, field.value_in(node.options)).second;
    if (!field.choices.empty()) value = std::string(field.choices[std::get<std::int8_t>(value)]);
  }
  return options;
}

std::string_view activation_text(const Node& node) {
  if (node.op != Op::CUSTOM && find_operator(node) == nullptr) return "UNKNOWN";
  return opt::kActivationNames.at(static_cast<int>(node.options.get(opt::activation)));
}

std::string options_text(const Node& node) {
  const Operator* declared = find_operator(node);
  if (declared != nullptr && declared->has_option(opt::stride_w.name)) return window_text(*declared, node.options);
  std::vector<std::string> parts;
  for (const auto& [name, value] : named_options(node)) {
    if (name == opt::activation.name) continue;
    // ONE's wording again.
    parts.push_back(node.op == Op::STRIDED_SLICE ? fmt::format("{}({})", name, value_text(value))
                                                 : fmt::format("{} = {}", name, value_text(value)));
  }
  return join(parts, ", ");
}

}  // namespace hone::tools
