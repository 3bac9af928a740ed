#include "hone/compiler.h"

#include "api/model_access.h"
#include "passes/engine/optimize.h"
#include "quantize/quantize.h"

namespace hone {

Compiled optimize(const Model& model) {
  Module module = ModelAccess::module(model);
  std::vector<std::string> warnings = optimize(module, default_passes());
  return {ModelAccess::wrap(std::move(module)), std::move(warnings)};
}

Compiled quantize(const Model& model, const SampleSource& samples, const QuantizeOptions& options) {
  const Module& module = ModelAccess::module(model);
  Quantized result = quantize(module, samples_of_graphs(module, samples, options), options);
  return {ModelAccess::wrap(std::move(result.module)), std::move(result.warnings)};
}

}  // namespace hone
