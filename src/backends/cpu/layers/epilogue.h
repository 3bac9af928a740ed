// Elementwise work that is done on a layer's output while it is still in the cache.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "backends/cpu/ukernels/kernel_table.h"
#include "ops/layout/window.h"

namespace hone::cpu {

/// A part of a tensor that is seen as pixels of channels.
struct Block {
  int image;
  /// Counted through all images.
  std::int64_t first_pixel;
  int pixels;
  Interval channels;
};

/// How the second operand of a step lies against the output.
enum class Spread { kNone, kScalar, kByPixel, kByChannel, kByImageAndChannel, kWhole };

using MapKernel = std::function<void(const MapCall&)>;

struct EpilogueStep {
  MapKernel kernel;
  Spread spread = Spread::kNone;
  /// Which of the Step's inputs the second operand is.
  int operand = 0;
};

struct Epilogue {
  std::vector<EpilogueStep> steps;
  int channels = 0;
  int element_bytes = 0;

  /// One step that changes nothing.
  static Epilogue copy(int channels, int element_bytes);

  /// The first step reads `source`, which may be `target`; the others work in place.
  void run(const Operands& operands, Source source, Target target, const Block& block) const;
};

}  // namespace hone::cpu
