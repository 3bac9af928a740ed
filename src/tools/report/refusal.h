// A named scheme is kept, but a file that it has ruined is not written.
#pragma once

#include "quantize/mending/blame.h"
#include "tools/report/quantization.h"

namespace hone::tools {

/// Fails if an output, or a part of one, keeps under 6 dB. The message has the layers to blame and the flags that work.
void refuse_if_ruined(const Assessment& assessment, const QuantizationReport& report, const Module& original,
                      const Quantized& result, const ModuleSamples& data);

}  // namespace hone::tools
