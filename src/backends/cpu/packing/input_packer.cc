#include "backends/cpu/packing/input_packer.h"

#include <algorithm>
#include <cstring>

namespace hone::cpu {
namespace {

bool is_padded(const WindowAxis& axis) { return axis.padding + axis.padding_after() > 0; }

}  // namespace

InputPacker::InputPacker(const Window& window, const Frame& input, Operand operand, Int8Input bytes, bool is_signed,
                         const KernelTable& kernels)
    : kernels_(kernels),
      window_(window),
      packed_(window),
      input_(input),
      operand_(operand),
      bytes_(bytes),
      is_signed_(is_signed),
      pixel_bytes_(std::ptrdiff_t{input.channels} * pixel_element_bytes(operand)) {
  if (window.y.taps == 1) packed_.y.stride = 1;
  if (window.x.taps == 1 && !is_padded(window.x)) packed_.x = {.input = window.x.output, .output = window.x.output};
  row_bytes_ = pixel_bytes_ * (packed_.x.padding + packed_.x.input + packed_.x.padding_after());
}

bool InputPacker::is_plain_copy() const {
  const bool has_form = operand_ == Operand::kFloat || (operand_ == Operand::kInt8 && flip() == 0);
  return has_form && !is_padded(window_.x) && !is_padded(window_.y);
}

std::vector<std::ptrdiff_t> InputPacker::run_offsets(int taps_per_run) const {
  std::vector<std::ptrdiff_t> offsets;
  const auto& [y, x] = window_;
  for (int tap = 0; tap < y.taps * x.taps; tap += taps_per_run)
    offsets.push_back(tap / x.taps * row_bytes_ * y.dilation + tap % x.taps * pixel_bytes_ * x.dilation);
  return offsets;
}

void InputPacker::pack_rows(const Rows<const std::byte>& input, Interval output_rows, std::byte* target) const {
  const Interval needed = window_.y.needs(output_rows);
  const int padding = operand_ == Operand::kInt8 ? zero() : 0;
  const std::ptrdiff_t before = packed_.x.padding * pixel_bytes_;
  const std::ptrdiff_t after = before + packed_.x.input * pixel_bytes_;
  const std::ptrdiff_t step = input.pixel_stride * (window_.x.stride / packed_.x.stride);
  const Extent extent = step == input_.pixel_bytes() ? Extent{1, packed_.x.input * input_.channels}
                                                     : Extent{packed_.x.input, input_.channels};
  // The rows of a signal are single pixels, which follow one another.
  const bool is_signal = input_.width == 1 && row_bytes_ == pixel_bytes_ && window_.y.stride == packed_.y.stride &&
                         input.row_stride == input_.pixel_bytes();
  for (int y = needed.begin; y < needed.end; y += window_.y.stride / packed_.y.stride, target += row_bytes_) {
    if (y < 0 || y >= input_.height) {
      std::memset(target, padding, row_bytes_);
      continue;
    }
    if (is_signal) {
      const int count = std::min({needed.end - y, input_.height - y, input.ring - y % input.ring});
      convert({input.row(y), 0}, {target, 0}, {1, count * input_.channels});
      y += count - 1;
      target += (count - 1) * row_bytes_;
      continue;
    }
    if (before > 0) std::memset(target, padding, before);
    convert({input.row(y), step}, {target + before, pixel_bytes_}, extent);
    if (after < row_bytes_) std::memset(target + after, padding, row_bytes_ - after);
  }
}

void InputPacker::convert(Source source, Target target, Extent extent) const {
  if (operand_ == Operand::kInt8) return kernels_.flip_bytes(source, target, extent, flip());
  if (operand_ == Operand::kBFloat16) return kernels_.floats_to_bfloat16(source, target, extent);
  if (operand_ != Operand::kFloat) return kernels_.int8_to_int16(source, target, extent, bytes_);
  for (int line = 0; line < extent.lines; ++line)
    std::memcpy(target.data + line * target.stride, source.data + line * source.stride, extent.width * sizeof(float));
}

void InputPacker::locate(const std::byte* packed_input, int output_rows, const std::byte** corners) const {
  const std::ptrdiff_t step = pixel_bytes_ * packed_.x.stride;
  const int width = packed_.x.output;
  for (int y = 0; y < output_rows; ++y, packed_input += row_bytes_ * packed_.y.stride) {
    for (int x = 0; x < width; ++x) *corners++ = packed_input + x * step;
  }
}

void InputPacker::find_windows(const Rows<const std::byte>& input, Interval output_rows, std::byte* target,
                               const std::byte** corners) const {
  if (target != nullptr) {
    pack_rows(input, output_rows, target);
    return locate(target, output_rows.size(), corners);
  }
  const std::ptrdiff_t step = input.pixel_stride * window_.x.stride;
  const int width = window_.x.output;
  for (int y = output_rows.begin; y < output_rows.end; ++y) {
    const std::byte* row = input.row(y * window_.y.stride);
    for (int x = 0; x < width; ++x) *corners++ = row + x * step;
  }
}

}  // namespace hone::cpu
