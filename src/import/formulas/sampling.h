// Reading an image between its cells, for resizing, warping and cropping. A place counts cells, from the middle of the
// first.
#pragma once

#include "passes/builder/functions.h"

namespace hone::build {

/// The weight of a cell at a distance below 1, and at one below 2.
template <class T>
T near_cubic(const T& distance, double a) {
  return (distance * (a + 2) - (a + 3)) * distance * distance + 1;
}
template <class T>
T far_cubic(const T& distance, double a) {
  return ((distance * a - 5 * a) * distance + 8 * a) * distance - 4 * a;
}

/// One cell along one axis, as a float, for each of some places.
struct Tap {
  Term cell;
  Term weight;
};
using Taps = std::vector<Tap>;

Taps linear_taps(const Term& places);
Taps cubic_taps(const Term& places, double a);
/// A cell outside an axis of this size then counts for nothing.
Taps with_zeros_outside(Taps taps, const Term& size);

/// The channels at each place, on a new last axis. `images` are [batch, axes..., channels], and have a list of taps for
/// each axis, all of which broadcast. A cell outside is the nearest one. The first axis of the places is the batch,
/// unless `numbers` say which image each is of.
Term blend(const Term& images, const std::vector<Taps>& axes, const Term& numbers = {});

/// Gives the weights of cells from their distances.
struct Filter {
  double radius;
  std::function<Term(const Term&)> weigh;
};
Filter linear_filter();
Filter cubic_filter(double a);

/// One axis, at a vector of places. The filter is `width` times as wide, and its weights are scaled to a sum of 1.
/// A cell outside is dropped, or else is the nearest one.
Term resample(const Term& x, int axis, const Term& places, const Filter& filter, const Term& width, bool drops_outside);

/// A vector, for broadcasting along one axis of `x`.
Term along_axis(const Term& values, const Term& x, int axis);

}  // namespace hone::build
