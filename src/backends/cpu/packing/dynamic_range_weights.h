// INT8 or INT4 weights under float activations, which is dynamic-range quantisation: the input is quantised as the
// reference does, multiplied in integers, and scaled back.
//
// The weights stay as narrow as they are stored, since a few rows are bound by fetching them. For many rows each panel
// is first widened, in the cache, to what the instruction set's fastest product takes.
#pragma once

#include <array>
#include <span>

#include "backends/cpu/packing/bounded_weights.h"
#include "ops/reference/dynamic_range.h"

namespace hone::cpu {

RowQuantization row_quantization(std::span<const float> values, bool asymmetric, const KernelTable& kernels);
void quantize_row(std::span<const float> values, const RowQuantization& steps, RowForm form, std::byte* target,
                  const KernelTable& kernels);

/// Quantised rows, each with kRunSlackBytes of room after its last run.
struct QuantizedRows {
  /// Rows that share each fetch of the weights.
  static constexpr int kMost = 66;

  /// In bytes from a row's start.
  const std::ptrdiff_t* run_offsets;
  int count = 0;
  std::array<const std::byte*, kMost> starts;
  std::array<float, kMost> sizes;
  /// As they are stored.
  std::array<float, kMost> zeros;
};

class DynamicRangeWeights {
 public:
  /// A 32-bit sum holds this many products under one scale.
  static constexpr int kMaxDepth = 1 << 16;

  /// The weights are the node's input 1, with channels along `channel_axis`, and its bias is input 2. All `rows` of the
  /// layer take the same path, so that the threads cannot change a bit.
  static const DynamicRangeWeights& of(const NodeView& node, int channel_axis, const WeightMatrix& matrix,
                                       std::int64_t rows, const Toolkit& toolkit);

  RowForm form() const { return form_; }
  int step_bytes() const { return form_ == RowForm::kInt16 ? 2 : 1; }
  int channel_step() const { return kernels_.lanes * kernels_.panel_vectors; }
  std::size_t scratch_bytes() const { return scratch_.size(); }
  std::int64_t cost(std::int64_t rows) const;

  /// What a real 0 is stored as.
  int stored_zero(const RowQuantization& steps) const;

  /// `output` is at channel 0.
  void multiply(const QuantizedRows& rows, Interval channels, Target output, std::byte* scratch) const;

 private:
  DynamicRangeWeights(const NodeView& node, const WeightScales& scales, const WeightMatrix& matrix, int rows,
                      const Toolkit& toolkit);

  /// Lists of floats follow the weights: the bias, the sums of the real weights, and the scales.
  enum List { kBias, kWeightSums, kScales };
  std::size_t list_at(List list) const {
    return floats_at_ + std::size_t{4} * list * panels_.list.size() * channel_step();
  }
  RescaleCall end_of(const QuantizedRows& rows, Interval channels, Target output) const;
  GemmCall call_for(const QuantizedRows& rows) const;
  std::span<const std::byte> stored_weights(const Panel& panel) const;
  void pack(const NodeView& node, const WeightScales& scales, WeightMatrix matrix, std::byte* target) const;
  void pack_nibbles(const WeightMatrix& matrix, std::byte* target) const;
  void multiply_sums(const GemmCall& call, const Panel& panel, const std::byte* scratch) const;
  void multiply_few(const QuantizedRows& rows, std::span<const Panel> panels, Target output, std::byte* scratch) const;
  void multiply_nibbles(const QuantizedRows& rows, const Panel& panel, RescaleCall end) const;
  void multiply_panel(const QuantizedRows& rows, const Panel& panel, const Panel& next, RescaleCall end,
                      std::byte* scratch) const;

  const KernelTable& kernels_;
  bool has_nibbles_;
  const BoundedWeights* bounded_;
  RowForm form_;
  /// As the product reads them; of nibbles, once they are widened.
  Panels panels_;
  bool is_few_;
  /// Whether the product is of int16 by int16, where the panels hold int8.
  bool widens_bytes_;
  FloatClamp clamp_;
  const std::byte* packed_ = nullptr;
  std::size_t floats_at_ = 0;
  ScratchLayout scratch_;
  std::size_t widened_at_ = 0;
  std::size_t columns_at_ = 0;
};

}  // namespace hone::cpu
