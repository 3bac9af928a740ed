#include "hone/compiler.h"

#include "api/model_access.h"
#include "formats/language/vocabulary.h"
#include "passes/engine/optimize.h"
#include "passes/language/attention_composites.h"
#include "quantize/language/quantize_decoder.h"
#include "quantize/quantize.h"

namespace hone {

Compiled optimize(const Model& model) {
  Module module = ModelAccess::module(model);
  std::vector<std::string> warnings = optimize(module, default_passes());
  return {ModelAccess::wrap(std::move(module)), std::move(warnings)};
}

Compiled quantize(const Model& model, const SampleSource& samples, const QuantizeOptions& options) {
  const Module& module = ModelAccess::module(model);
  if (!samples && language::takes_decoder_scheme(module, options)) {
    const language::Windows text = language::is_calibrated(options)
                                       ? language::sampled_windows(module, first_token_of(module), options)
                                       : language::Windows();
    language::QuantizedDecoder decoder = language::quantize_decoder(module, text, options);
    return {ModelAccess::wrap(std::move(decoder.module)), std::move(decoder.warnings)};
  }
  in_module(module, [&] {
    require(!has_cached_attention(module), "a language model takes no samples; 'hone quantize --data' takes its text");
  });
  Quantized result =
      quantize(module, samples_of_graphs(module, samples, options), within_target(options, samples != nullptr));
  return {ModelAccess::wrap(std::move(result.module)), std::move(result.warnings)};
}

}  // namespace hone
