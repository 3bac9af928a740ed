// The frequencies of rotary position embeddings, with the scalings that lengthen a context.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace hone::language {

struct RopeConfig {
  /// "default", "dynamic", "linear", "llama3" or "yarn".
  std::string scaling = "default";
  double base = 10000;
  /// The channels of a head that turn; 0 for all.
  int channels = 0;
  bool is_interleaved = false;
  std::optional<double> factor;
  std::optional<double> original_context;
  /// Turns in the original context: slower pairs are stretched in full, and faster ones not at all.
  double slow_turns = 1;
  double fast_turns = 32;
  /// Of YaRN.
  bool rounds_ramp = true;
  std::optional<double> magnitude;
  double magnitude_factor = 1;
  /// One for each pair, or none: how GGUF holds Llama 3's scaling.
  std::vector<float> divisors;
};

struct Rope {
  /// For each pair, in radians for each position.
  std::vector<float> frequencies;
  /// Of the sines and cosines.
  double magnitude = 1;
};

/// By which YaRN sharpens the scores.
double yarn_magnitude(double factor, double weight = 1);

Rope make_rope(const RopeConfig& config, int head_depth, int context_length);

}  // namespace hone::language
