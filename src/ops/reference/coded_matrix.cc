#include "ops/reference/coded_matrix.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/float16.h"
#include "ops/reference/ggml_blocks.h"

namespace hone {

BlockCoding coding_of(const Tensor& weights) {
  if (is_ggml(weights.type)) return ggml_format(weights.type).coding;
  if (!weights.blocks) fail("its weights are not blockwise");
  require(weights.type == DataType::kInt4 || weights.type == DataType::kInt8, "blockwise {} weights are not supported",
          type_name(weights.type));
  require(weights.blocks->zero_points == kNoTensor, "blockwise weights with zero points are not supported");
  const int bits = bit_width(weights.type);
  return {.bits = bits,
          .offset = 1 << (bits - 1),
          .group = weights.blocks->block_size,
          .has_float32_scales = weights.blocks->scale_type == DataType::kFloat32};
}

CodedMatrix::CodedMatrix(const Tensor& weights)
    : type_(weights.type), depth_(weights.shape.back()), row_bytes_(stored_bytes(type_, depth_)) {
  if (type_ == DataType::kFloat32 || is_16_bit_float(type_)) return;
  coding_ = coding_of(weights);
  if (weights.blocks) scales_ = weights.blocks->scale_data;
  row_.codes.resize(depth_);
  for (auto* list : {&row_.scales, &row_.minimums}) list->resize(depth_ / coding_.span);
  for (auto* list : {&row_.scale_steps, &row_.minimum_steps}) list->resize(depth_ / coding_.group, 1);
}

void CodedMatrix::read_integers(const std::byte* data, std::int64_t row) {
  const auto* __restrict bytes = reinterpret_cast<const std::uint8_t*>(data) + row * row_bytes_;
  std::uint8_t* __restrict codes = row_.codes.data();
  const std::int64_t depth = depth_;
  if (type_ == DataType::kInt8) {
    for (std::int64_t at = 0; at < depth; ++at) codes[at] = bytes[at] ^ 0x80U;
  } else if (depth % 2 == 0) {
    for (std::int64_t at = 0; at < depth / 2; ++at) {
      codes[2 * at] = (bytes[at] & 15U) ^ 8U;
      codes[2 * at + 1] = (bytes[at] >> 4) ^ 8U;
    }
  } else {
    for (std::int64_t at = row * depth; at < (row + 1) * depth; ++at)
      *codes++ = (std::to_integer<unsigned>(data[at / 2]) >> (at % 2 * 4) & 15U) ^ 8U;
  }
  const std::size_t first = row * row_.scales.size();
  if (coding_.has_float32_scales) {
    std::copy_n(scales_.as<std::uint32_t>().data() + first, row_.scales.size(), row_.scales.begin());
  } else {
    std::copy_n(scales_.as<std::uint16_t>().data() + first, row_.scales.size(), row_.scales.begin());
  }
}

const CodedRow& CodedMatrix::codes(const void* data, std::int64_t row) {
  if (is_ggml(type_)) {
    ggml_format(type_).decode(static_cast<const std::uint8_t*>(data) + row * row_bytes_, row_);
  } else {
    read_integers(static_cast<const std::byte*>(data), row);
  }
  return row_;
}

void CodedMatrix::read(const void* data, std::int64_t row, float* values) {
  if (type_ == DataType::kFloat32) {
    std::copy_n(static_cast<const float*>(data) + row * depth_, depth_, values);
    return;
  }
  if (is_16_bit_float(type_)) {
    const std::uint16_t* first = static_cast<const std::uint16_t*>(data) + row * depth_;
    if (type_ == DataType::kFloat16) std::transform(first, first + depth_, values, float16_to_float);
    if (type_ == DataType::kBFloat16) std::transform(first, first + depth_, values, bfloat16_to_float);
    return;
  }
  const CodedRow& coded = codes(data, row);
  const auto real = [&](std::uint32_t bits, std::int8_t steps) {
    const float stored =
        coding_.has_float32_scales ? std::bit_cast<float>(bits) : float16_to_float(static_cast<std::uint16_t>(bits));
    return stored * static_cast<float>(steps);
  };
  for (std::int64_t start = 0, group = 0; start < depth_; start += coding_.group, ++group) {
    const float scale = real(coded.scales[start / coding_.span], coded.scale_steps[group]);
    const float minimum = real(coded.minimums[start / coding_.span], coded.minimum_steps[group]);
    for (std::int64_t at = start; at < start + coding_.group; ++at)
      values[at] = scale * static_cast<float>(coded.codes[at] - coding_.offset) + minimum;
  }
}

Tensor widened(const Tensor& weights) {
  if (weights.type == DataType::kFloat32) return weights;
  std::vector<float> values(weights.elements());
  const std::int64_t depth = weights.shape.back();
  CodedMatrix matrix(weights);
  for (std::int64_t row = 0; row * depth < std::ssize(values); ++row)
    matrix.read(weights.data.data(), row, &values[row * depth]);
  weights.data.release_pages();
  return make_constant(weights.name, weights.shape, std::move(values));
}

void round_blocks(std::span<const float> values, float* rounded) {
  for (std::size_t start = 0; start < values.size(); start += kBlockValues) {
    const auto block = values.subspan(start, std::min<std::size_t>(kBlockValues, values.size() - start));
    float peak = 0;
    for (const float value : block)
      peak = std::isfinite(value) ? std::max(peak, std::abs(value)) : std::numeric_limits<float>::infinity();
    const float step = peak / 127;
    const float inverse = step >= std::numeric_limits<float>::min() ? 127 / peak : 0;
    for (const float value : block) *rounded++ = std::nearbyint(value * inverse) * step;
  }
}

}  // namespace hone
