#include "backends/cpu/layers/epilogue.h"

#include <algorithm>
#include <array>

namespace hone::cpu {

namespace {

/// Lines shorter than this fill vectors so badly that several are taken as one.
constexpr int kShortLineBytes = 64;
constexpr int kJoinedLines = 64;

/// For lines that follow one another, under a right operand that is the same for each.
void run_on_joined_lines(const EpilogueStep& step, MapCall call, std::ptrdiff_t line_bytes) {
  std::array<std::byte, std::size_t{kShortLineBytes} * kJoinedLines> repeated;
  for (int line = 0; line < kJoinedLines; ++line)
    std::copy_n(call.right.data, line_bytes, &repeated[line * line_bytes]);
  const Extent whole = call.extent;
  const std::ptrdiff_t stride = line_bytes * kJoinedLines;
  const int joined = whole.lines / kJoinedLines;
  call = {{call.left.data, stride},
          {repeated.data(), 0},
          false,
          {call.output.data, stride},
          {joined, whole.width * kJoinedLines}};
  step.kernel(call);
  call.left.data += joined * stride;
  call.output.data += joined * stride;
  call.extent = {1, whole.lines % kJoinedLines * whole.width};
  step.kernel(call);
}

}  // namespace

Epilogue Epilogue::copy(int channels, int element_bytes) {
  const auto copy_lines = [element_bytes](const MapCall& call) {
    for (int line = 0; line < call.extent.lines; ++line) {
      std::copy_n(call.left.data + line * call.left.stride, std::ptrdiff_t{call.extent.width} * element_bytes,
                  call.output.data + line * call.output.stride);
    }
  };
  return {{{copy_lines}}, channels, element_bytes};
}

void Epilogue::run(const Operands& operands, Source source, Target target, const Block& block) const {
  const std::ptrdiff_t pixel_bytes = std::ptrdiff_t{channels} * element_bytes;
  const std::ptrdiff_t line_bytes = std::ptrdiff_t{block.channels.size()} * element_bytes;
  for (const EpilogueStep& step : steps) {
    MapCall call{source,
                 source,
                 step.spread == Spread::kScalar || step.spread == Spread::kByPixel,
                 target,
                 {block.pixels, block.channels.size()}};
    if (step.spread != Spread::kNone) call.right = {operands.in<std::byte>(step.operand), 0};
    if (step.spread == Spread::kByPixel)
      call.right = {call.right.data + block.first_pixel * element_bytes, element_bytes};
    if (step.spread >= Spread::kByChannel) call.right.data += std::ptrdiff_t{block.channels.begin} * element_bytes;
    if (step.spread == Spread::kByImageAndChannel) call.right.data += block.image * pixel_bytes;
    if (step.spread == Spread::kWhole) call.right = {call.right.data + block.first_pixel * pixel_bytes, pixel_bytes};
    // Lines that follow one another are one line, with no short vector at the end of each.
    const bool dense = source.stride == line_bytes && target.stride == line_bytes;
    if (dense && (step.spread == Spread::kScalar || call.right.stride == line_bytes)) {
      call.extent = {1, block.pixels * block.channels.size()};
    }
    const bool repeats = step.spread == Spread::kByChannel || step.spread == Spread::kByImageAndChannel;
    if (dense && repeats && line_bytes < kShortLineBytes && block.pixels >= 2 * kJoinedLines) {
      run_on_joined_lines(step, call, line_bytes);
    } else {
      step.kernel(call);
    }
    source = {target.data, target.stride};
  }
}

}  // namespace hone::cpu
