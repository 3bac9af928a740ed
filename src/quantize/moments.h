// The mean and covariance of the inputs that a layer's weights multiply, which say what an error in a weight costs.
#pragma once

#include <map>
#include <memory>
#include <random>
#include <span>
#include <vector>

#include "ops/layout/window.h"

namespace hone {

/// A layer's weights as a matrix for each group: a row for each output, and a column for each input channel and tap.
struct WeightGrid {
  explicit WeightGrid(const NodeView& layer);

  int columns() const { return depth * taps; }
  std::size_t index(int output, int column) const {
    const std::size_t tap = column % taps;
    return is_depthwise ? tap * outputs + output
                        : (static_cast<std::size_t>(output) * taps + tap) * depth + column / taps;
  }

  bool is_depthwise;
  int outputs;
  int groups = 1;
  int depth = 1;
  int taps = 1;
};

/// The steps of a layer's weights, and what the bias must gain to make up for them.
struct RoundedWeights {
  std::vector<std::int16_t> steps;
  std::vector<float> bias_changes;
};

/// Annotates a layer, through a shared pointer. Covariances are kept only within blocks of neighbouring columns, so
/// that time and memory are linear in the size of the weights.
struct InputMoments {
  struct Block {
    int group;
    Interval columns;
    std::vector<float> means;
    /// The lower triangle of a square.
    std::vector<float> covariances;
  };

  std::vector<Block> blocks;
  /// How many windows they were taken from.
  std::int64_t count = 0;
  /// By scales and zero points: a search for precisions rounds the same weights again and again.
  std::map<std::pair<std::vector<float>, std::vector<std::int64_t>>, RoundedWeights> known;
};

class MomentRecorder {
 public:
  /// Whether the node is a layer with constant weights whose data is `input`.
  static bool suits(const NodeView& node, TensorId input);
  explicit MomentRecorder(const NodeView& layer);

  NodeId node() const { return layer_.id(); }
  /// Takes some of the windows over one input.
  void add(const Shape& shape, std::span<const float> values);
  /// Null if there was none.
  std::shared_ptr<InputMoments> result() const;

 private:
  std::vector<float> draw_windows(const Shape& shape, std::span<const float> values);

  NodeView layer_;
  WeightGrid grid_;
  /// The sums are of differences from the first windows' mean, which keeps their digits.
  std::vector<float> origin_;
  InputMoments sums_;
  std::minstd_rand random_;
};

}  // namespace hone
