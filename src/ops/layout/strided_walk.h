// Visiting every position of a shape while following it in other layouts: broadcasts, transposes, reductions.
#pragma once

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "graph/shape.h"

namespace hone {

/// For each axis, the elements between one index and the next.
using Strides = std::vector<std::int64_t>;

inline Strides dense_strides(const Shape& shape) {
  Strides strides(shape.size(), 1);
  for (int axis = rank_of(shape) - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

/// The strides with which a dense tensor of `shape` is read when it is broadcast to `rank` axes.
inline Strides broadcast_strides(const Shape& shape, int rank) {
  Strides strides = dense_strides(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), rank - rank_of(shape), 0);
  return strides;
}

template <std::size_t N>
class StridedWalk {
 public:
  using Offsets = std::array<std::int64_t, N>;
  struct Axis {
    std::int64_t size;
    Offsets steps;
  };

  /// Neighbouring axes that every layout steps through evenly are merged, so rows are as long as they can be.
  StridedWalk(const Shape& shape, const std::array<Strides, N>& layouts) {
    for (int index = rank_of(shape) - 1; index >= 0; --index) {
      if (shape[index] == 1) continue;
      Axis axis{shape[index], {}};
      bool merges = !axes_.empty();
      for (std::size_t layout = 0; layout < N; ++layout) {
        axis.steps[layout] = layouts[layout][index];
        merges = merges && axis.steps[layout] == axes_.back().steps[layout] * axes_.back().size;
      }
      if (merges) {
        axes_.back().size *= axis.size;
      } else {
        axes_.push_back(axis);
      }
    }
    if (axes_.empty()) axes_.push_back({1, {}});
    rows_ = row().size == 0 ? 0 : element_count(shape) / row().size;
  }

  /// The innermost axis after merging.
  const Axis& row() const { return axes_.front(); }

  /// Of the element with that place in the order of `shape`.
  Offsets offsets_of(std::int64_t index) const {
    Offsets offsets{};
    for (const Axis& axis : axes_) advance(offsets, axis, std::exchange(index, index / axis.size) % axis.size);
    return offsets;
  }

  /// Calls `visit` with the offsets, one for each layout, at which each row starts.
  template <class Visit>
  void for_each_row(const Visit& visit) const {
    std::array<std::int64_t, kMaxRank> position{};
    Offsets offsets{};
    for (std::int64_t done = 0; done < rows_; ++done) {
      visit(offsets);
      for (std::size_t axis = 1; axis < axes_.size(); ++axis) {
        const bool wraps = ++position[axis] == axes_[axis].size;
        advance(offsets, axes_[axis], wraps ? 1 - axes_[axis].size : 1);
        if (!wraps) break;
        position[axis] = 0;
      }
    }
  }

  /// Calls `visit` with the offsets of each element, in the order of `shape`.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for_each_row([&, inner = row()](Offsets offsets) {
      for (std::int64_t index = 0; index < inner.size; ++index) {
        visit(offsets);
        advance(offsets, inner, 1);
      }
    });
  }

 private:
  static void advance(Offsets& offsets, const Axis& axis, std::int64_t count) {
    for (std::size_t layout = 0; layout < N; ++layout) offsets[layout] += axis.steps[layout] * count;
  }

  std::vector<Axis> axes_;  // Innermost first.
  std::int64_t rows_ = 0;
};

}  // namespace hone
