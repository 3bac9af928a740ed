#include "backends/cpu/packing/dynamic_range_weights.h"

#include <algorithm>

#include "backends/cpu/packing/int8_coding.h"
#include "ops/schema/option_keys.h"

namespace hone::cpu {
namespace {

/// Up to so many rows, widening a panel costs more than it saves.
constexpr int kFewNibbleRows = 3;
constexpr int kFewByteRows = 8;
/// For few rows, so many panels are scaled in one call.
constexpr int kPanelsAtOnce = 16;

/// Null unless the instruction set has no faster product of bytes, and the weights suit it.
const BoundedWeights* bounded_weights(const NodeView& node, const WeightMatrix& matrix, int rows,
                                      const Toolkit& toolkit) {
  const Tensor& weights = node.input(1);
  if (toolkit.kernels.gemm_int8.run != nullptr || toolkit.kernels.bounded_unsigned.gemm_pairs == nullptr ||
      weights.type != DataType::kInt8 || matrix.run_length % 8 != 0)
    return nullptr;
  // With open sizes one packing serves every number of rows.
  const bool is_many = rows > kFewByteRows && !toolkit.has_open_sizes;
  const auto& found = toolkit.once(node, is_many ? "many-outliers" : "outliers", matrix.runs,
                                   [&] { return BoundedWeights::of(matrix, is_many, toolkit.kernels); });
  return found ? &*found : nullptr;
}

RowForm row_form(const Tensor& weights, bool is_few, const KernelTable& kernels) {
  // Better to multiply nibbles as int16 than to widen them for so few rows.
  if (kernels.gemm_int8.run == nullptr ||
      (weights.type == DataType::kInt4 && is_few && kernels.multiply_nibbles[1] == nullptr))
    return RowForm::kInt16;
  return kernels.has_signed_pixels ? RowForm::kSigned : RowForm::kUnsigned;
}

bool can_multiply_nibbles(RowForm form, const KernelTable& kernels) {
  return form == RowForm::kInt16 || (kernels.multiply_nibbles[1] != nullptr && kernels.nibble_bytes == form);
}

Panels panels_for(WeightMatrix matrix, bool has_nibbles, RowForm form, const KernelTable& kernels) {
  if (has_nibbles) matrix.run_length = round_up(matrix.run_length, kNibblesInWord);
  const Operand words = has_nibbles ? Operand::kInt16 : Operand::kInt16ByInt8;
  return {matrix, form == RowForm::kInt16 ? words : Operand::kInt8, kernels};
}

const std::int8_t* run_of(const WeightMatrix& matrix, int channel, int run) {
  return static_cast<const std::int8_t*>(matrix.values) + std::ptrdiff_t{channel} * matrix.channel_stride +
         std::ptrdiff_t{run} * matrix.run_length * matrix.value_stride;
}

}  // namespace

RowQuantization row_quantization(std::span<const float> values, bool asymmetric, const KernelTable& kernels) {
  const FloatRange range = kernels.find_range(values.data(), std::ssize(values));
  return RowQuantization::of_range(range.low, range.high, range.is_finite, asymmetric);
}

void quantize_row(std::span<const float> values, const RowQuantization& steps, RowForm form, std::byte* target,
                  const KernelTable& kernels) {
  kernels.quantize_row(
      {values.data(), std::ssize(values), steps.size, steps.inverse, steps.zero, steps.lowest, form, target});
}

const DynamicRangeWeights& DynamicRangeWeights::of(const NodeView& node, int channel_axis, const WeightMatrix& matrix,
                                                   std::int64_t rows, const Toolkit& toolkit) {
  const bool is_few = rows <= (node.input(1).type == DataType::kInt4 ? kFewNibbleRows : kFewByteRows);
  const int most_rows = !is_few                                 ? QuantizedRows::kMost
                        : node.input(1).type == DataType::kInt4 ? kFewNibbleRows
                                                                : kFewByteRows;
  return toolkit.once(node, "dynamic-range", std::int64_t{matrix.runs} << 8 | most_rows, [&] {
    return DynamicRangeWeights(node, WeightScales(node.input(1), channel_axis), matrix, most_rows, toolkit);
  });
}

DynamicRangeWeights::DynamicRangeWeights(const NodeView& node, const WeightScales& scales, const WeightMatrix& matrix,
                                         int rows, const Toolkit& toolkit)
    : kernels_(toolkit.kernels),
      has_nibbles_(node.input(1).type == DataType::kInt4),
      bounded_(bounded_weights(node, matrix, rows, toolkit)),
      form_(bounded_ != nullptr ? RowForm::kUnsigned : row_form(node.input(1), rows <= kFewNibbleRows, kernels_)),
      panels_(panels_for(matrix, has_nibbles_, form_, kernels_)),
      is_few_(has_nibbles_ ? rows <= kFewNibbleRows && can_multiply_nibbles(form_, kernels_) : rows <= kFewByteRows),
      widens_bytes_(!is_few_ && panels_.operand == Operand::kInt16ByInt8 &&
                    kernels_.gemm_int16.group_multiple == panels_.gemm.group_multiple &&
                    kernels_.gemm_int16.groups_together == panels_.gemm.groups_together),
      clamp_(float_clamp(node.option(opt::activation))) {
  floats_at_ = round_up(has_nibbles_ ? panels_.bytes / (2 * static_cast<std::size_t>(step_bytes())) : panels_.bytes,
                        kBufferAlignment);
  const std::size_t floats = panels_.list.size() * channel_step() * 3;
  // A resize can change the form, and with it the layout.
  const char* layout = bounded_ != nullptr && bounded_->adds_quads ? "integer-quads" : "integers";
  packed_ = toolkit.pack(
      node, layout, matrix.runs * 4 + step_bytes(), floats_at_ + 4 * floats,
      [&](const std::byte* values, std::byte* target) { pack(node, scales, matrix.with(values), target); });
  scratch_.add(std::int64_t{rows} * 4 * channel_step() * (is_few_ ? kPanelsAtOnce : 1));
  static_assert(QuantizedRows::kMost <= kMostOutlierPixels);
  if (bounded_ != nullptr) columns_at_ = scratch_.add(BoundedWeights::column_bytes(panels_, rows));
  if (!is_few_) widened_at_ = scratch_.add(2 * static_cast<std::int64_t>(panels_.list[0].bytes));
}

std::int64_t DynamicRangeWeights::cost(std::int64_t rows) const {
  const auto groups =
      static_cast<std::int64_t>(panels_.list.size()) * kernels_.panel_vectors * panels_.runs * panels_.run_groups;
  return std::max<std::int64_t>(rows, 3) * groups;
}

/// Nibbles lie where their panel would, at a smaller scale.
std::span<const std::byte> DynamicRangeWeights::stored_weights(const Panel& panel) const {
  const std::size_t ratio = has_nibbles_ ? 2 * step_bytes() : 1;
  return {packed_ + panel.weights / ratio, panel.run_bytes * panels_.runs / ratio};
}

void DynamicRangeWeights::pack(const NodeView& node, const WeightScales& scales, WeightMatrix matrix,
                               std::byte* target) const {
  std::vector<std::int8_t> unpacked(has_nibbles_ ? node.input(1).elements() : 0);
  unpack_int4(matrix.values, 0, unpacked);
  if (has_nibbles_) {
    matrix.values = unpacked.data();
    pack_nibbles(matrix, target);
  } else {
    panels_.pack(matrix, target);
    if (bounded_ != nullptr) bounded_->remove_outliers(panels_, target);
  }
  for (int channel = 0; channel < matrix.channels; ++channel) {
    const auto list = [&](List which) { return reinterpret_cast<float*>(target + list_at(which)); };
    if (node.has_input(2)) list(kBias)[channel] = node.input(2).data.as<float>()[channel];
    list(kScales)[channel] = scales.at(channel);
    double total = 0;
    for (int run = 0; form_ != RowForm::kInt16 && run < matrix.runs; ++run) {
      const std::int8_t* values = run_of(matrix, channel, run);
      int sum = 0;
      for (std::ptrdiff_t at = 0; at < matrix.run_length; ++at) sum += values[at * matrix.value_stride];
      total += sum * double{scales.at(channel)};
    }
    list(kWeightSums)[channel] = static_cast<float>(total);
  }
}

void DynamicRangeWeights::pack_nibbles(const WeightMatrix& matrix, std::byte* target) const {
  const int ratio = 2 * step_bytes();
  std::array<int, kNibblesInWord> shifts{};
  for (int at = 0; at < kNibblesInWord; ++at)
    shifts[at] = 4 * (form_ == RowForm::kInt16 ? at / 2 + at % 2 * 4 : at % 4 * 2 + at / 4);
  for (const Panel& panel : panels_.list) {
    const std::ptrdiff_t lanes = round_up(panel.channels.size(), kernels_.lanes);
    for (int run = 0; run < matrix.runs; ++run) {
      auto* words = reinterpret_cast<std::uint32_t*>(target + (panel.weights + run * panel.run_bytes) / ratio);
      for (int lane = 0; lane < panel.channels.size(); ++lane) {
        const std::int8_t* values = run_of(matrix, panel.channels.begin + lane, run);
        for (std::ptrdiff_t at = 0; at < matrix.run_length; ++at)
          words[at / kNibblesInWord * lanes + lane] |= (values[at * matrix.value_stride] & 15U)
                                                       << shifts[at % kNibblesInWord];
      }
    }
  }
}

int DynamicRangeWeights::stored_zero(const RowQuantization& steps) const {
  return form_ == RowForm::kInt16 ? 0 : steps.zero + (form_ == RowForm::kUnsigned ? 128 : 0);
}

RescaleCall DynamicRangeWeights::end_of(const QuantizedRows& rows, Interval channels, Target output) const {
  const auto list = [&](List which) { return reinterpret_cast<const float*>(packed_ + list_at(which)); };
  return {.sums = {},
          .extent = {rows.count, channels.size()},
          .line_scales = rows.sizes.data(),
          .line_zeros = form_ == RowForm::kInt16 ? nullptr : rows.zeros.data(),
          .channel_scales = list(kScales) + channels.begin,
          .channel_weights = list(kWeightSums) + channels.begin,
          .addend = {reinterpret_cast<const std::byte*>(list(kBias) + channels.begin), 0},
          .output = {output.data + std::ptrdiff_t{4} * channels.begin, output.stride},
          .clamp = clamp_};
}

/// Without its panel and output.
GemmCall DynamicRangeWeights::call_for(const QuantizedRows& rows) const {
  static constexpr std::array<std::int32_t, 256> kZeros{};
  return {.pixels = rows.starts.data(),
          .pixel_count = rows.count,
          .run_offsets = rows.run_offsets,
          .run_count = panels_.runs,
          .run_groups = panels_.run_groups,
          .starts = reinterpret_cast<const std::byte*>(kZeros.data())};
}

void DynamicRangeWeights::multiply(const QuantizedRows& rows, Interval channels, Target output,
                                   std::byte* scratch) const {
  const std::span<const Panel> panels = panels_.within(channels);
  if (bounded_ != nullptr) bounded_->find_columns(call_for(rows), scratch + columns_at_, kernels_);
  if (is_few_ && !has_nibbles_) return multiply_few(rows, panels, output, scratch);
  for (const Panel& panel : panels) {
    const RescaleCall end = end_of(rows, panel.channels, output);
    if (is_few_ && has_nibbles_) {
      multiply_nibbles(rows, panel, end);
    } else {
      multiply_panel(rows, panel, next_panel(panels, panel), end, scratch);
    }
  }
}

void DynamicRangeWeights::multiply_sums(const GemmCall& call, const Panel& panel, const std::byte* scratch) const {
  if (bounded_ != nullptr)
    return bounded_->multiply(call, panel.channels.begin / channel_step(), scratch + columns_at_, kernels_);
  (widens_bytes_ ? kernels_.gemm_int16.run : panels_.gemm.run)(call);
}

void DynamicRangeWeights::multiply_few(const QuantizedRows& rows, std::span<const Panel> panels, Target output,
                                       std::byte* scratch) const {
  const std::ptrdiff_t stride = std::ptrdiff_t{4} * channel_step() * kPanelsAtOnce;
  GemmCall call = call_for(rows);
  while (!panels.empty()) {
    const std::span<const Panel> some = panels.first(std::min<std::size_t>(kPanelsAtOnce, panels.size()));
    const Interval channels{some.front().channels.begin, some.back().channels.end};
    for (const Panel& panel : some) {
      call.weights = call.upcoming = packed_ + panel.weights;
      call.channels = panel.channels.size();
      call.output = {scratch + std::ptrdiff_t{4} * (panel.channels.begin - channels.begin), stride};
      multiply_sums(call, panel, scratch);
    }
    RescaleCall end = end_of(rows, channels, output);
    end.sums = {scratch, stride};
    kernels_.rescale(end);
    panels = panels.subspan(some.size());
  }
}

void DynamicRangeWeights::multiply_nibbles(const QuantizedRows& rows, const Panel& panel, RescaleCall end) const {
  for (int row = 0; row < rows.count; ++row, ++end.line_scales, end.output.data += end.output.stride) {
    if (end.line_zeros != nullptr) end.line_zeros = &rows.zeros[row];
    kernels_.multiply_nibbles[2 - step_bytes()]({rows.starts[row], rows.run_offsets, panels_.runs,
                                                 panels_.run_groups / (2 * step_bytes()), stored_weights(panel).data(),
                                                 end});
  }
}

void DynamicRangeWeights::multiply_panel(const QuantizedRows& rows, const Panel& panel, const Panel& next,
                                         RescaleCall end, std::byte* scratch) const {
  end.sums = {scratch, std::ptrdiff_t{4} * channel_step()};
  const std::span<const std::byte> stored = stored_weights(panel);
  std::byte* widened = scratch + widened_at_;
  if (widens_bytes_) kernels_.widen_weights(stored.data(), stored.size(), widened);
  if (has_nibbles_) {
    kernels_.widen_nibbles[2 - step_bytes()](stored.data(), panels_.runs * panels_.run_groups / (2 * step_bytes()),
                                             divide_up(panel.channels.size(), kernels_.lanes),
                                             panels_.gemm.groups_together, widened);
  }
  GemmCall call = call_for(rows);
  call.weights = widens_bytes_ || has_nibbles_ ? widened : stored.data();
  call.channels = panel.channels.size();
  call.upcoming = stored_weights(next).data();
  call.upcoming_bytes = stored_weights(next).size();
  if (form_ != RowForm::kInt16 && kernels_.gemm_to_floats != nullptr) {
    call.output = end.output;
    call.rescaling = &end;
    return kernels_.gemm_to_floats(call);
  }
  call.output = {scratch, end.sums.stride};
  multiply_sums(call, panel, scratch);
  kernels_.rescale(end);
}

}  // namespace hone::cpu
