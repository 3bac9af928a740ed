// The options and operands of what only Circle has, which passes make and lower.
#pragma once

#include <span>
#include <vector>

#include "ops/recurrent/sequence.h"

namespace hone {

namespace opt {
inline constexpr OptionKey<std::int8_t> weights_format{"weights_format"};
inline constexpr OptionKey<bool> return_sequences{"return_sequences"};
/// 0 turns each element of a row's first half with its like in the second (GPT-NeoX); 1 turns neighbours (GPT-J).
inline constexpr OptionKey<std::int32_t> rope_mode{"mode"};
inline constexpr OptionKey<std::int32_t> weights_hidden_size{"weights_hidden_size"};
inline constexpr OptionKey<std::int32_t> input_hidden_size{"input_hidden_size"};
}  // namespace opt

/// The weights format SHUFFLED16x1FLOAT32. It holds only in files: in a graph, such weights are in the usual order.
inline constexpr std::int8_t kShuffledFloats = 127;

/// The weights and biases hold the update gate, the reset gate and the candidate, one after the other.
enum GruInput : int { kGruData, kRecurrentWeights, kRecurrentBias, kDataWeights, kDataBias, kFirstState };

/// ONE's kernels read the first axis as time whatever the option says, and take one batch. They agree with this
/// wherever they can run.
inline Sequence gru_sequence(const NodeView& node, const Shape& data, const Shape& state) {
  return {data, node.option(opt::time_major) || (data[1] == 1 && state[0] == 1)};
}

/// ONE describes a model's binary codes in its first output, which starts with minus this and ends with it.
inline constexpr std::int32_t kBcqMark = 2'000'000'000 - 27;

/// The matrix of BCQ_FULLY_CONNECTED or BCQ_GATHER. Each row is a sum of planes, and a plane is a scale times signs.
struct BinaryCodes {
  /// Checks the inputs that hold it, of which the clusters must be a constant.
  explicit BinaryCodes(const NodeView& node);
  /// `clusters` has a number of planes and a number of rows for each.
  BinaryCodes(std::span<const std::int32_t> clusters, int row_size);

  /// A plane's signs are packed from the lowest bit of each word on, and 1 is plus.
  void decode_row(int row, const float* scales, const std::int32_t* signs, float* values) const;
  std::vector<float> decode(const float* scales, const std::int32_t* signs) const;

  int rows() const { return static_cast<int>(first_planes.size()) - 1; }
  int words() const { return static_cast<int>((std::int64_t{columns} + 31) / 32); }

  int columns;
  /// For each row, and one past the last.
  std::vector<std::int32_t> first_planes = {0};
};

/// Ends the name of signs that do not give the weights that they were made from, if they are read in Hone's order.
inline constexpr const char* kUnknownPackingSuffix = "/bcq_signs_in_unknown_order";

void require_known_packing(const Tensor& signs);

}  // namespace hone
