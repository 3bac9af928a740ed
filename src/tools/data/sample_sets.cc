#include "tools/data/sample_sets.h"

#include <memory>

namespace hone::tools {

Samples thinned(Samples samples, std::int64_t most) {
  if (samples.count <= most) return samples;
  return {most, [all = std::move(samples), most](std::int64_t number) { return all.at(number * all.count / most); }};
}

Samples samples_in(std::vector<Sample> held) {
  const auto shared = std::make_shared<const std::vector<Sample>>(std::move(held));
  return {std::ssize(*shared), [shared](std::int64_t number) { return (*shared)[number]; }};
}

Samples in_memory(const Samples& samples) {
  std::vector<Sample> held;
  for (std::int64_t number = 0; number < samples.count; ++number) held.push_back(samples.at(number));
  return samples_in(std::move(held));
}

}  // namespace hone::tools
