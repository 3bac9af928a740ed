#include "import/language/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/check.h"
#include "base/text.h"

namespace hone::language {

double yarn_magnitude(double factor, double weight) { return factor <= 1 ? 1 : 1 + 0.1 * weight * std::log(factor); }

Rope make_rope(const RopeConfig& config, int head_depth, int context_length) {
  constexpr double kTurn = 2 * std::numbers::pi;
  const int channels = config.channels != 0 ? config.channels : head_depth;
  require(channels > 0 && channels <= head_depth && channels % 2 == 0, "RoPE cannot turn {} channels of a head of {}",
          channels, head_depth);
  require(config.divisors.empty() || std::ssize(config.divisors) == channels / 2, "RoPE has {} factors for {} pairs",
          config.divisors.size(), channels / 2);
  const double original = config.original_context.value_or(context_length);
  const double factor = config.factor.value_or(config.scaling == "yarn" ? context_length / original : 1);
  // YaRN's ramp is linear in the number of the pair, and Llama 3's in its turns.
  const auto pair_with = [&](double turns) {
    return channels * std::log(original / (turns * kTurn)) / (2 * std::log(config.base));
  };
  const double fast =
      std::max(config.rounds_ramp ? std::floor(pair_with(config.fast_turns)) : pair_with(config.fast_turns), 0.0);
  const double slow = std::min(
      config.rounds_ramp ? std::ceil(pair_with(config.slow_turns)) : pair_with(config.slow_turns), channels - 1.0);
  const auto stretched_share = [&](int pair, double frequency) -> double {
    // Dynamic scaling starts where the context ends.
    if (config.scaling == "default" || config.scaling == "dynamic") return 0;
    if (config.scaling == "linear") return 1;
    if (config.scaling == "yarn") return (pair - fast) / (slow == fast ? 0.001 : slow - fast);
    require(config.scaling == "llama3", "RoPE's scaling {} is not supported; linear, dynamic, llama3 and yarn are",
            quote(config.scaling));
    return (config.fast_turns - original * frequency / kTurn) / (config.fast_turns - config.slow_turns);
  };

  Rope rope{.magnitude = config.magnitude.value_or(config.scaling == "yarn" ? yarn_magnitude(factor) : 1) *
                         config.magnitude_factor};
  for (int pair = 0; pair < channels / 2; ++pair) {
    const double frequency = std::pow(config.base, -2.0 * pair / channels);
    const double share = std::clamp(stretched_share(pair, frequency), 0.0, 1.0);
    const double scaled =
        frequency * (1 - share + share / factor) / (config.divisors.empty() ? 1 : config.divisors[pair]);
    require(scaled > 0 && scaled < 1e30 && std::abs(rope.magnitude) < 1e30,
            "RoPE's base and factors give no frequencies");
    rope.frequencies.push_back(static_cast<float>(scaled));
  }
  return rope;
}

}  // namespace hone::language
