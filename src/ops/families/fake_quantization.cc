// FAKE_QUANT, which rounds floats to the values that a quantised tensor could hold.

#include <cmath>

#include "ops/elementwise.h"
#include "ops/operator.h"

namespace hone {
namespace {

using namespace types;

constexpr OptionKey<float> kMin{"min"};
constexpr OptionKey<float> kMax{"max"};
constexpr OptionKey<std::int32_t> kBits{"num_bits"};
constexpr OptionKey<bool> kNarrowRange{"narrow_range"};

Kernel fake_quantize(const NodeView& node) {
  const std::int32_t bits = node.option(kBits);
  require(bits >= 2 && bits <= 16, "its number of bits must be in 2..16, not {}", bits);
  require(node.option(kMin) < node.option(kMax), "its min {} must be below its max {}", node.option(kMin),
          node.option(kMax));
  const Bounds<float> stored{node.option(kNarrowRange) ? 1.0F : 0.0F, static_cast<float>((1 << bits) - 1)};
  const float scale = (node.option(kMax) - node.option(kMin)) / (stored.high - stored.low);
  // The range is moved so that 0 is one of its values.
  const float zero = std::round(stored.clamp(stored.low - node.option(kMin) / scale));
  const Bounds<float> real{(stored.low - zero) * scale, (stored.high - zero) * scale};
  return map_elements<float>(node, [real, scale, reciprocal = 1 / scale](float x) {
    return std::round((real.clamp(x) - real.low) * reciprocal) * scale + real.low;
  });
}

}  // namespace

std::vector<Operator> fake_quantization_operators() {
  return {{.code = Op::FAKE_QUANT,
           .options = {58, {{0, kMin}, {1, kMax}, {2, kBits}, {3, kNarrowRange}}},
           .variants = {{{f32}, {f32}, 1, fake_quantize}},
           .is_elementwise = true,
           .min_version = [](const NodeView& node) { return node.option(kNarrowRange) ? 2 : 1; }}};
}

}  // namespace hone
