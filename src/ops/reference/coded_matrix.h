// Weights that a layer with float activations reads as they are stored: GGML's blocks, TFLite's blockwise integers, and
// 16-bit floats.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "graph/graph.h"
#include "ops/reference/block_coding.h"

namespace hone {

inline bool is_blockwise(const Tensor& tensor) { return tensor.blocks || is_ggml(tensor.type); }
inline bool is_16_bit_float(DataType type) { return type == DataType::kFloat16 || type == DataType::kBFloat16; }

/// Fails unless the tensor is blockwise.
BlockCoding coding_of(const Tensor& weights);

/// One row of blockwise weights, in the terms of BlockCoding.
struct CodedRow {
  std::vector<std::uint8_t> codes;
  /// For each span, the bits of a float.
  std::vector<std::uint32_t> scales;
  std::vector<std::uint32_t> minimums;
  /// For each group, where scales are nested.
  std::vector<std::int8_t> scale_steps;
  std::vector<std::int8_t> minimum_steps;
};

/// The rows along the last axis of such a tensor, or of FLOAT32.
class CodedMatrix {
 public:
  explicit CodedMatrix(const Tensor& weights);

  std::size_t row_bytes() const { return row_bytes_; }
  /// `data` is the tensor's. The result holds until the next call.
  const CodedRow& codes(const void* data, std::int64_t row);
  void read(const void* data, std::int64_t row, float* values);

 private:
  void read_integers(const std::byte* data, std::int64_t row);

  DataType type_;
  std::int64_t depth_;
  std::size_t row_bytes_;
  BlockCoding coding_{};
  Bytes scales_;
  CodedRow row_;
};

/// The same tensor in FLOAT32.
Tensor widened(const Tensor& weights);

/// Rounds each block of activations to 255 steps of its own, as a product with blockwise weights does.
void round_blocks(std::span<const float> values, float* rounded);

}  // namespace hone
