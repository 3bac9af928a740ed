// Changes to a model that is quantised already. It computes the same afterwards, but for rounding and clipping.
// Each returns warnings, and its errors name the module's file.
#pragma once

#include <string>
#include <vector>

#include "graph/module.h"

namespace hone {

struct ForcedScale {
  std::string tensor;
  float scale = 0;
  std::int64_t zero_point = 0;
};

/// Constants are rounded anew, biases follow, and a QUANTIZE goes wherever an operator needs another scale.
std::vector<std::string> force_scales(Module& module, const std::vector<ForcedScale>& scales);

/// The same with the scales and zero points of another tensor.
std::vector<std::string> copy_scales(Module& module, const std::vector<std::string>& sources,
                                     const std::vector<std::string>& targets);

/// From one 8-bit type to the other.
std::vector<std::string> requantize(Module& module, DataType from, DataType to);

/// Makes integer nodes float ones, whose inputs and results pass through QUANTIZE and DEQUANTIZE.
std::vector<std::string> fake_quantize(Module& module);

}  // namespace hone
