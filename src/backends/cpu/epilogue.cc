#include "backends/cpu/epilogue.h"

namespace hone::cpu {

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
    if (source.stride == line_bytes && target.stride == line_bytes &&
        (step.spread == Spread::kScalar || call.right.stride == line_bytes)) {
      call.extent = {1, block.pixels * block.channels.size()};
    }
    step.kernel(call);
    source = {target.data, target.stride};
  }
}

}  // namespace hone::cpu
