// A language model's weights in 4 or 8 bits; its activations stay floats.
#pragma once

#include "hone/compiler.h"
#include "quantize/language/staged_run.h"

namespace hone::language {

inline constexpr std::size_t kWindowTokens = 512;

/// Whether it is a decoder with cached attention, which no other scheme takes, or any decoder that is to get INT4.
bool takes_decoder_scheme(const Module& module, const QuantizeOptions& options);

/// Fails on an option that means nothing for it.
void check_decoder_options(const QuantizeOptions& options);

/// Whether text would change the result.
bool is_calibrated(const QuantizeOptions& options);

/// In place of data: text that the model writes itself, the same each time. There is one window unless it is
/// calibrated.
Windows sampled_windows(const Module& module, std::optional<std::int32_t> first_token, const QuantizeOptions& options);

struct QuantizedDecoder {
  Module module;
  std::vector<std::string> warnings;
};

/// With no windows, each block is rounded by itself.
QuantizedDecoder quantize_decoder(const Module& original, const Windows& windows, const QuantizeOptions& options);

}  // namespace hone::language
