// The functions of bytes for which Arm has instructions of its own.
#pragma once

#include "backends/cpu/ukernels/arm/neon_requantize.h"
#include "backends/cpu/ukernels/generic/elementwise.h"

namespace hone::cpu {

/// add_int8() with whole vectors of bytes widened at once.
template <class V>
void add_octets(const MapCall& call, const Int8Arithmetic& constants) {
  using I32 = typename V::I32;
  const SumEstimate plane = constants.estimate;
  if (plane.fraction_bits == 0) return add_int8_exactly<V>(call, constants);
  const I32 fraction = splat<I32>((1 << plane.fraction_bits) - 1);
  const ByteFinish<V> finish(constants.output);
  map_lines<V, 1>(call, [&](const std::byte* left, const std::byte* right, std::byte* output, int count) HONE_LAMBDA {
    const auto add = [&](I32* sums, const std::byte* from, std::int32_t slope) HONE_LAMBDA {
      // The operands have the type of the output.
      const auto bytes = as<int8x16_t>(load_bytes<typename V::I8>(from, count) ^ finish.flip);
      const int16x8_t octets[] = {vmovl_s8(vget_low_s8(bytes)), vmovl_high_s8(bytes)};
      HONE_UNROLL
      for (int part = 0; part < 4; ++part) {
        const I32 lanes = part % 2 == 0 ? vmovl_s16(vget_low_s16(octets[part / 2])) : vmovl_high_s16(octets[part / 2]);
        sums[part] = V::in_register(sums[part] + lanes * slope);
      }
    };
    const I32 offset = splat<I32>(plane.offset);
    I32 sums[] = {offset, offset, offset, offset};
    add(sums, left, plane.left);
    add(sums, right, plane.right);
    const I32 least =
        lesser(lesser(sums[0] & fraction, sums[1] & fraction), lesser(sums[2] & fraction, sums[3] & fraction));
    if (vminvq_s32(least) < plane.doubt) [[unlikely]]
      return add_int8_exactly<V>({{left, 0}, {right, 0}, false, {output, 0}, {1, count}}, constants);
    const int bits = plane.fraction_bits;
    store_bytes(output, finish(V::narrow(sums[0] >> bits, sums[1] >> bits, sums[2] >> bits, sums[3] >> bits)), count);
  });
}

template <class V>
void multiply_octets(const MapCall& call, const Int8Arithmetic& shared) {
  using I8 = typename V::I8;
  const Int8Arithmetic constants = shared;
  const OctetScale<V> scale(constants.output_multiplier, constants.output);
  map_lines<V, 1>(call, [&](const std::byte* left, const std::byte* right, std::byte* output, int count) HONE_LAMBDA {
    const auto centred = [count](const std::byte* from, Int8Input input) HONE_LAMBDA {
      const auto bytes = as<int8x16_t>(load_bytes<I8>(from, count) ^ input.flip);
      const int8x16_t zero = vdupq_n_s8(static_cast<std::int8_t>(input.zero));
      return int16x8x2_t{{vsubl_s8(vget_low_s8(bytes), vget_low_s8(zero)), vsubl_high_s8(bytes, zero)}};
    };
    const int16x8x2_t a = centred(left, constants.left);
    const int16x8x2_t b = centred(right, constants.right);
    typename V::I32 products[2][2];
    HONE_UNROLL
    for (int octet = 0; octet < 2; ++octet) {
      products[octet][0] = vmull_s16(vget_low_s16(a.val[octet]), vget_low_s16(b.val[octet]));
      products[octet][1] = vmull_high_s16(a.val[octet], b.val[octet]);
    }
    I8 bytes[1];
    scale(products, bytes);
    store_bytes(output, bytes[0], count);
  });
}

/// The table stays in 16 registers. TBX looks up a quarter of it, and leaves the bytes whose index is past that.
template <class V>
void look_up_in_registers(const MapCall& call, const LookupTable& table) {
  const uint8x16x4_t first = vld1q_u8_x4(table.values);
  const uint8x16x4_t second = vld1q_u8_x4(table.values + 64);
  const uint8x16x4_t third = vld1q_u8_x4(table.values + 128);
  const uint8x16x4_t fourth = vld1q_u8_x4(table.values + 192);
  map_lines<V, 1>(call,
                  [&](const std::byte* left, const std::byte* /*right*/, std::byte* output, int count) HONE_LAMBDA {
                    const auto index = load_bytes<uint8x16_t>(left, count);
                    const uint8x16_t lower = vqtbx4q_u8(vqtbl4q_u8(first, index), second, index ^ 64);
                    const uint8x16_t upper = vqtbx4q_u8(vqtbl4q_u8(third, index ^ 128), fourth, index ^ 192);
                    store_bytes(output, lower | upper, count);
                  });
}

}  // namespace hone::cpu
