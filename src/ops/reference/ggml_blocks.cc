// Each function reads the fields of one block in the order in which they are stored.

#include "ops/reference/ggml_blocks.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace hone {
namespace {

class GgmlBlock {
 public:
  GgmlBlock(const std::uint8_t* bytes, CodedRow& row, std::size_t spans)
      : next_(bytes),
        codes(row.codes.data()),
        scale_steps(row.scale_steps.data()),
        minimum_steps(row.minimum_steps.data()),
        values_(row.codes.size() / spans),
        groups_(row.scale_steps.size() / spans) {}

  const std::uint8_t* take(int count) { return std::exchange(next_, next_ + count); }
  std::uint32_t half() {
    const std::uint8_t* bytes = take(2);
    return bytes[0] | bytes[1] << 8;
  }
  /// The K types subtract their minimums.
  std::uint32_t negated_half() { return half() ^ 0x8000U; }

  void advance() {
    codes += values_;
    scale_steps += groups_;
    minimum_steps += groups_;
  }

 private:
  const std::uint8_t* next_;

 public:
  std::uint8_t* codes;
  std::int8_t* scale_steps;
  std::int8_t* minimum_steps;
  std::uint32_t scale = 0;
  std::uint32_t minimum = 0;

 private:
  std::size_t values_;
  std::size_t groups_;
};

/// Each run of kRun bytes holds several runs of values, the first in its lowest bits. They become the codes' bits from
/// kPlace on; the field with the lowest is read first.
template <int kValues, int kBits, int kRun, int kPlace = 0, class Code>
void spread(const std::uint8_t* __restrict bytes, Code* __restrict codes) {
  constexpr int kInByte = 8 / kBits;
#pragma GCC unroll 16
  for (int run = 0; run < kValues / kRun; ++run) {
    for (int at = 0; at < kRun; ++at) {
      const int field = bytes[run / kInByte * kRun + at] >> (run % kInByte * kBits) & ((1 << kBits) - 1);
      codes[run * kRun + at] = static_cast<Code>(kPlace == 0 ? field : codes[run * kRun + at] | field << kPlace);
    }
  }
}

void q4_0(GgmlBlock& block) {
  block.scale = block.half();
  spread<32, 4, 16>(block.take(16), block.codes);
}

void q4_1(GgmlBlock& block) {
  block.scale = block.half();
  block.minimum = block.half();
  spread<32, 4, 16>(block.take(16), block.codes);
}

template <bool kHasMinimum>
void q5(GgmlBlock& block) {
  block.scale = block.half();
  if (kHasMinimum) block.minimum = block.half();
  const std::uint8_t* high = block.take(4);
  spread<32, 4, 16>(block.take(16), block.codes);
  for (std::ptrdiff_t part = 0; part < 4; ++part) {
    // Each byte of the product keeps one bit, which the addition carries to its top.
    const std::uint64_t own_bits = high[part] * 0x0101010101010101ULL & 0x8040201008040201ULL;
    std::uint64_t codes = 0;
    std::memcpy(&codes, block.codes + 8 * part, 8);
    codes |= (own_bits + 0x7F7F7F7F7F7F7F7FULL) >> 3 & 0x1010101010101010ULL;
    std::memcpy(block.codes + 8 * part, &codes, 8);
  }
}

/// Q8_1 also stores the sum of its values.
template <int kSkipped>
void q8(GgmlBlock& block) {
  block.scale = block.half();
  block.take(kSkipped);
  std::array<std::uint8_t, 32> codes;
  std::memcpy(codes.data(), block.take(32), 32);
  for (std::uint8_t& code : codes) code ^= 0x80U;
  std::memcpy(block.codes, codes.data(), 32);
}

void q2_k(GgmlBlock& block) {
  const std::uint8_t* steps = block.take(16);
  for (int group = 0; group < 16; ++group) {
    block.scale_steps[group] = static_cast<std::int8_t>(steps[group] & 15);
    block.minimum_steps[group] = static_cast<std::int8_t>(steps[group] >> 4);
  }
  spread<256, 2, 32>(block.take(64), block.codes);
  block.scale = block.half();
  block.minimum = block.negated_half();
}

void q3_k(GgmlBlock& block) {
  const std::uint8_t* high = block.take(32);
  spread<256, 2, 32>(block.take(64), block.codes);
  spread<256, 1, 32, 2>(high, block.codes);
  spread<16, 4, 8>(block.take(8), block.scale_steps);
  spread<16, 2, 4, 4>(block.take(4), block.scale_steps);
  for (int group = 0; group < 16; ++group) block.scale_steps[group] -= 32;
  block.scale = block.half();
}

/// Eight scales and eight minimums of six bits: the last four of each keep their top bits above the first four.
void read_six_bit_steps(GgmlBlock& block) {
  block.scale = block.half();
  block.minimum = block.negated_half();
  const std::uint8_t* bytes = block.take(12);
  for (int group = 0; group < 4; ++group) {
    block.scale_steps[group] = static_cast<std::int8_t>(bytes[group] & 63);
    block.minimum_steps[group] = static_cast<std::int8_t>(bytes[group + 4] & 63);
    block.scale_steps[group + 4] = static_cast<std::int8_t>((bytes[group + 8] & 15) | bytes[group] >> 6 << 4);
    block.minimum_steps[group + 4] = static_cast<std::int8_t>(bytes[group + 8] >> 4 | bytes[group + 4] >> 6 << 4);
  }
}

void q4_k(GgmlBlock& block) {
  read_six_bit_steps(block);
  spread<256, 4, 32>(block.take(128), block.codes);
}

void q5_k(GgmlBlock& block) {
  read_six_bit_steps(block);
  const std::uint8_t* high = block.take(32);
  spread<256, 4, 32>(block.take(128), block.codes);
  spread<256, 1, 32, 4>(high, block.codes);
}

void q6_k(GgmlBlock& block) {
  spread<256, 4, 64>(block.take(128), block.codes);
  spread<256, 2, 32, 4>(block.take(64), block.codes);
  std::memcpy(block.scale_steps, block.take(16), 16);
  block.scale = block.half();
}

template <void (*kRead)(GgmlBlock&)>
void decode_row(const std::uint8_t* bytes, CodedRow& row) {
  if (row.scales.empty()) return;
  GgmlBlock block(bytes, row, row.scales.size());
  for (std::size_t span = 0; span < row.scales.size(); ++span, block.advance()) {
    kRead(block);
    row.scales[span] = block.scale;
    row.minimums[span] = block.minimum;
  }
}

constexpr std::array<GgmlFormat, 11> kGgmlFormats = {{
    {DataType::kQ4_0, {4, 8, 32}, decode_row<q4_0>},
    {DataType::kQ4_1, {4, 0, 32, 32, true}, decode_row<q4_1>},
    {DataType::kQ5_0, {5, 16, 32}, decode_row<q5<false>>},
    {DataType::kQ5_1, {5, 0, 32, 32, true}, decode_row<q5<true>>},
    {DataType::kQ8_0, {8, 128, 32}, decode_row<q8<0>>},
    {DataType::kQ8_1, {8, 128, 32}, decode_row<q8<2>>},
    {DataType::kQ2_K, {2, 0, 16, 256, true}, decode_row<q2_k>},
    {DataType::kQ3_K, {3, 4, 16, 256}, decode_row<q3_k>},
    {DataType::kQ4_K, {4, 0, 32, 256, true}, decode_row<q4_k>},
    {DataType::kQ5_K, {5, 0, 32, 256, true}, decode_row<q5_k>},
    {DataType::kQ6_K, {6, 32, 16, 256}, decode_row<q6_k>},
}};

}  // namespace

const GgmlFormat& ggml_format(DataType type) { return *std::ranges::find(kGgmlFormats, type, &GgmlFormat::type); }

}  // namespace hone
