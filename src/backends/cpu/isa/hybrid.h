// The float ends of a product with integer weights.
#pragma once

#include "backends/cpu/isa/vector.h"

namespace hone::cpu {

template <class V>
void rescale(const RescaleCall& call) {
  using F32 = typename V::F32;
  const Clamp<V> clamp(call.clamp);
  for_each_vector<V::kLanes>(call.extent.width, [&](std::ptrdiff_t channel, int count) HONE_LAMBDA {
    for (int line = 0; line < call.extent.lines; ++line) {
      const std::byte* sums = call.sums.data + line * call.sums.stride + 4 * channel;
      const float* scales = call.channel_scales + channel;
      F32 total{};
      for (int block = 0; block < call.blocks;
           ++block, sums += call.extent.lines * call.sums.stride, scales += call.sums.stride / 4) {
        total += __builtin_convertvector(load<typename V::I32>(sums), F32) * load<F32>(scales);
      }
      const F32 addend = load_floats<V>(call.addend.data + line * call.addend.stride + 4 * channel, count);
      store_floats<V>(call.output.data + line * call.output.stride + 4 * channel,
                      clamp(V::multiply_add(total, splat<F32>(call.line_scales[line]), addend)), count);
    }
  });
}

}  // namespace hone::cpu
