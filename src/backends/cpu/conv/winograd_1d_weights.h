#pragma once

#include "backends/cpu/conv/linear_layer.h"

namespace hone::cpu {

/// How a window is cut for tiles of kPoints1d inputs. Its groups of taps lie a tile's outputs apart, so each meets the
/// points of a later tile, and an input is transformed only once.
struct TapGroups {
  explicit TapGroups(int window_taps);

  /// The point at infinity weighs only the last tap that a group can have, which no group has but the last.
  int points() const { return has_infinity ? kPoints1d : kPoints1d - 1; }
  int products() const { return (kPoints1d - 1) * count + (has_infinity ? 1 : 0); }

  int taps;
  /// Of a tile.
  int outputs;
  int count;
  bool has_infinity;
};

/// A float layer's weights at those points.
class Winograd1dWeights {
 public:
  Winograd1dWeights(const LinearLayer& linear, const TapGroups& groups, const Toolkit& toolkit);

  /// With a run for each group at each point. The starting sums are the bias.
  Panels panels;
  const std::byte* packed;
  /// As the model has them, for the windows that are computed directly.
  Bytes plain;
};

}  // namespace hone::cpu
