// Drawing a token from logits. A seed gives the same draws on every system.
#pragma once

#include <cstdint>
#include <random>
#include <span>
#include <vector>

namespace hone {

class Sampler {
 public:
  /// As in GenerateOptions. Fails on values that are out of range.
  Sampler(float temperature, std::size_t top_k, float top_p, std::uint64_t seed);

  std::int32_t draw(std::span<const float> logits);

 private:
  float temperature_;
  std::size_t top_k_;
  float top_p_;
  std::mt19937_64 random_;
  /// Weights and their tokens.
  std::vector<std::pair<float, std::int32_t>> candidates_;
};

}  // namespace hone
