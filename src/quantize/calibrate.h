// Runs the float model on samples, and notes on its tensors and layers what the later steps need to know.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "graph/module.h"
#include "graph/range.h"
#include "hone/compiler.h"
#include "quantize/samples.h"

namespace hone {

/// The largest size in each channel, over the even samples and over the odd ones.
using ChannelPeaks = std::array<std::vector<float>, 2>;

/// On each float tensor that a run computed or was given.
struct Calibrated {
  Range extremes;
  /// By the options' method.
  Range for_8_bits;
  Range for_16_bits;
  /// The shares of the values in equal bins over `extremes`.
  std::vector<float> histogram;
  /// Whether it held an infinity or a NaN. In the ranges, an infinity is the largest float.
  bool was_not_finite = false;
  /// Of a layer's data or results: the largest size in each channel of the last axis.
  ChannelPeaks channel_peaks;
};

/// On a tensor whose channels, along its last axis, equalisation has multiplied by these.
struct ChannelFactors {
  std::vector<float> factors;
};

/// On a node whose precision is not that of the options.
struct NodePrecision {
  DataType type;
  std::optional<Granularity> granularity;
};

/// Reworks the module for integers, by means that need samples: see Equalizer.
void equalize_channels(Module& module, const ModuleSamples& samples, const QuantizeOptions& options,
                       bool may_be_raised);

/// Runs the graphs that have samples, and all that they call. A value that is not finite must be a mask, which no layer
/// reads and no output gives as NaN; any other is an error that names the sample and the first such tensor.
class Calibrator {
 public:
  /// Both must outlive it, and only the module's annotations may change.
  Calibrator(Module& module, const QuantizeOptions& options);
  Calibrator(const Calibrator&) = delete;
  Calibrator& operator=(const Calibrator&) = delete;
  ~Calibrator();

  /// Annotates the module with what these samples and all earlier ones show.
  void add(const ModuleSamples& samples);

 private:
  struct Recorders;

  Module& module_;
  const QuantizeOptions& options_;
  /// By graph.
  std::vector<Recorders> recorders_;
};

}  // namespace hone
