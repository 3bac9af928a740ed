#include "base/sampler.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "base/check.h"

namespace hone {

Sampler::Sampler(float temperature, std::size_t top_k, float top_p, std::uint64_t seed)
    : temperature_(temperature), top_k_(top_k), top_p_(top_p), random_(seed) {
  require(temperature >= 0 && std::isfinite(temperature), "the temperature is {}, and must be 0 or more", temperature);
  require(top_p > 0 && top_p <= 1, "top_p is {}, and must be above 0 and at most 1", top_p);
}

std::int32_t Sampler::draw(std::span<const float> logits) {
  std::size_t best = 0;
  float largest = -std::numeric_limits<float>::infinity();
  for (std::size_t token = 0; token < logits.size(); ++token) {
    if (logits[token] <= largest) continue;
    largest = logits[best = token];
    require(std::isfinite(largest), "the model's logits are not finite");
  }
  if (temperature_ == 0) return static_cast<std::int32_t>(best);

  // A million tokens below this are together drawn once in 70,000 times.
  constexpr float kNegligible = 25;
  candidates_.clear();
  for (std::size_t token = 0; token < logits.size(); ++token) {
    const float below = (largest - logits[token]) / temperature_;
    if (below < kNegligible) candidates_.emplace_back(std::exp(-below), token);
  }
  require(!candidates_.empty(), "the model's logits are not finite");
  const auto is_likelier = [](const auto& a, const auto& b) {
    return a.first > b.first || (a.first == b.first && a.second < b.second);
  };
  if (top_k_ > 0 && top_k_ < candidates_.size()) {
    std::ranges::partial_sort(candidates_, candidates_.begin() + static_cast<std::ptrdiff_t>(top_k_), is_likelier);
    candidates_.resize(top_k_);
  }
  double total = 0;
  for (const auto& candidate : candidates_) total += candidate.first;
  if (top_p_ < 1) {
    // All that are lighter than this weigh less together than what is cut off, so they need no sorting.
    const double least = total * (1 - top_p_) / static_cast<double>(candidates_.size());
    std::erase_if(candidates_, [&](const auto& candidate) { return candidate.first < std::min(least, 1.0); });
    std::ranges::sort(candidates_, is_likelier);
    const double wanted = std::exchange(total, 0) * top_p_;
    std::size_t kept = 0;
    while (kept < candidates_.size() && total < wanted) total += candidates_[kept++].first;
    candidates_.resize(kept);
  }
  double rest = static_cast<double>(random_() >> 11) * 0x1p-53 * total;
  for (const auto& [weight, token] : candidates_) {
    rest -= weight;
    if (rest < 0) return token;
  }
  return candidates_.back().second;
}

}  // namespace hone
