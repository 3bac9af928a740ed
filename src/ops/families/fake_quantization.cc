// FAKE_QUANT, which rounds floats to the values that a quantised tensor could hold.

#include <cmath>

#include "ops/reference/elementwise.h"
#include "ops/schema/operator.h"
#include "ops/schema/tensor_keys.h"

namespace hone {
namespace {

using namespace types;

Kernel fake_quantize(const NodeView& node) {
  const std::int32_t bits = node.option(opt::bits);
  require(bits >= 2 && bits <= 16, "its number of bits must be in 2..16, not {}", bits);
  require(node.option(opt::min) < node.option(opt::max), "its min {} must be below its max {}", node.option(opt::min),
          node.option(opt::max));
  const Bounds<float> stored{node.option(opt::narrow_range) ? 1.0F : 0.0F, static_cast<float>((1 << bits) - 1)};
  const float scale = (node.option(opt::max) - node.option(opt::min)) / (stored.high - stored.low);
  // The range is moved so that 0 is one of its values.
  const float zero = std::round(stored.clamp(stored.low - node.option(opt::min) / scale));
  const Bounds<float> real{(stored.low - zero) * scale, (stored.high - zero) * scale};
  return map_elements<float>(node, [real, scale, reciprocal = 1 / scale](float x) {
    return std::round((real.clamp(x) - real.low) * reciprocal) * scale + real.low;
  });
}

}  // namespace

[[gnu::cold]] std::vector<Operator> fake_quantization_operators() {
  return {{.code = Op::FAKE_QUANT,
           .options = {58, {{0, opt::min}, {1, opt::max}, {2, opt::bits}, {3, opt::narrow_range}}},
           .variants = {{{f32}, {f32}, 1, fake_quantize}},
           .traits = kElementwise,
           .min_version = [](const NodeView& node) { return node.option(opt::narrow_range) ? 2 : 1; }}};
}

}  // namespace hone
