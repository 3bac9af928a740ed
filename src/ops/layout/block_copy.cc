#include "ops/layout/block_copy.h"

#include <algorithm>
#include <utility>

#include "graph/data_type.h"
#include "ops/layout/square_transpose.h"

namespace hone {
namespace {

/// Copies the two innermost axes. `bytes` is the size of an element.
using PlaneCopy = void (*)(CopyAxis outer, CopyAxis inner, std::size_t bytes, const std::byte* from, std::byte* to);

/// A kBytes of 0 stands for any size.
template <std::size_t kBytes>
void copy_plane(CopyAxis outer, CopyAxis inner, std::size_t bytes, const std::byte* from, std::byte* to) {
  for (; outer.size > 0; --outer.size, from += outer.from, to += outer.to) {
    const std::byte* source = from;
    std::byte* target = to;
#pragma GCC unroll 2
    for (std::int64_t left = inner.size; left > 0; --left, source += inner.from, target += inner.to)
      copy_run(source, target, kBytes != 0 ? kBytes : bytes);
  }
}

template <class T>
struct Planes : Square<T> {
  using Square<T>::kSide;
  using Square<T>::transpose;
  using Vector = typename Square<T>::Vector;

  /// The source is dense along `outer`, and the target along `inner`. The last squares overlap their neighbours.
  static void transpose_plane(CopyAxis outer, CopyAxis inner, std::size_t /*bytes*/, const std::byte* from,
                              std::byte* to) {
    // A strip takes a cache line from each line of the source.
    constexpr std::int64_t kStrip = 64 / sizeof(T);
    // The strips take turns on a few columns, so that the source is read nearly in order.
    constexpr std::int64_t kColumns = 256 / sizeof(T);
    for (std::int64_t first = 0; first < inner.size; first += kColumns) {
      for (std::int64_t strip = 0; strip < outer.size; strip += kStrip) {
        for (std::int64_t next_column = first; next_column < std::min(first + kColumns, inner.size);
             next_column += kSide) {
          const std::int64_t column = std::min(next_column, inner.size - kSide);
          for (std::int64_t next = strip; next < std::min(strip + kStrip, outer.size); next += kSide) {
            const std::int64_t row = std::min(next, outer.size - kSide);
            transpose(from + column * inner.from + row * outer.from, inner.from,
                      to + row * outer.to + column * inner.to, outer.to);
          }
        }
      }
    }
  }

  /// Each line of the target repeats one element.
  static void repeat_plane(CopyAxis outer, CopyAxis inner, std::size_t /*bytes*/, const std::byte* from,
                           std::byte* to) {
    const std::int64_t last = inner.size * inner.to - kVectorBytes;
    for (; outer.size > 0; --outer.size, from += outer.from, to += outer.to) {
      T element;
      std::memcpy(&element, from, sizeof(T));
      const Vector repeated = Vector{} + element;
#pragma GCC unroll 4
      for (std::int64_t done = 0; done < last; done += kVectorBytes) std::memcpy(to + done, &repeated, kVectorBytes);
      std::memcpy(to + last, &repeated, kVectorBytes);
    }
  }
};

/// The innermost first, with neighbours merged where both layouts step through them evenly.
struct Axes {
  explicit Axes(std::span<const CopyAxis> given) {
    list.fill({1, 0, 0});
    for (std::size_t index = given.size(); index-- > 0;) {
      const CopyAxis& axis = given[index];
      if (axis.size == 1) continue;
      CopyAxis& inner = list[std::max(count - 1, 0)];
      if (count > 0 && axis.from == inner.from * inner.size && axis.to == inner.to * inner.size) {
        inner.size *= axis.size;
      } else {
        list[count++] = axis;
      }
    }
  }

  /// With room for two axes of size 1 after any list.
  std::array<CopyAxis, kMaxRank + 2> list;
  int count = 0;
};

/// Reorders `axes`, which are at least two, so that the first two are the plane.
template <class T>
PlaneCopy choose_plane(std::span<CopyAxis> axes) {
  constexpr std::int64_t kBytes = sizeof(T);
  if (axes[0].to == kBytes && axes[0].size >= Square<T>::kSide) {
    if (axes[0].from == 0) return Planes<T>::repeat_plane;
    for (CopyAxis& axis : axes.subspan(1)) {
      if (axis.from != kBytes || axis.size < Square<T>::kSide) continue;
      std::swap(axis, axes[1]);
      return Planes<T>::transpose_plane;
    }
  }
  if (axes[0].size <= 4 && axes[1].size > axes[0].size) std::swap(axes[0], axes[1]);
  return copy_plane<kBytes>;
}

}  // namespace

void copy_block(std::span<const CopyAxis> axes, std::int64_t element_bytes, const std::byte* from, std::byte* to) {
  if (std::ranges::any_of(axes, [](const CopyAxis& axis) { return axis.size == 0; })) return;
  Axes merged(axes);
  // A run that is dense on both sides is one long element.
  const bool has_runs = merged.list[0].from == element_bytes && merged.list[0].to == element_bytes;
  const auto bytes = static_cast<std::size_t>(element_bytes * (has_runs ? merged.list[0].size : 1));
  const int skipped = has_runs ? 1 : 0;
  if (merged.count == skipped) return copy_run(from, to, bytes);
  const std::span<CopyAxis> rest(&merged.list[skipped], std::max(merged.count - skipped, 2));

  PlaneCopy copy = copy_plane<0>;
  if (bytes == 1) copy = choose_plane<std::uint8_t>(rest);
  if (bytes == 2) copy = choose_plane<std::uint16_t>(rest);
  if (bytes == 4) copy = choose_plane<std::uint32_t>(rest);
  if (bytes == 8) copy = choose_plane<std::uint64_t>(rest);

  std::array<std::int64_t, kMaxRank> position{};
  for (std::size_t axis = 0; axis < rest.size();) {
    copy(rest[1], rest[0], bytes, from, to);
    for (axis = 2; axis < rest.size(); ++axis) {
      const bool wraps = ++position[axis] == rest[axis].size;
      const std::int64_t steps = wraps ? 1 - rest[axis].size : 1;
      from += steps * rest[axis].from;
      to += steps * rest[axis].to;
      if (!wraps) break;
      position[axis] = 0;
    }
  }
}

BlockCopy::BlockCopy(DataType type, const Shape& block, const Placement& from, const Placement& to)
    : element_bytes_(static_cast<std::int64_t>(element_size(type))),
      source_offset_(from.offset * element_bytes_),
      target_offset_(to.offset * element_bytes_) {
  for (std::size_t axis = 0; axis < block.size(); ++axis) {
    if (block[axis] != 1)
      axes_.push_back({block[axis], from.strides[axis] * element_bytes_, to.strides[axis] * element_bytes_});
  }
}

void BlockCopy::operator()(const void* source, void* target) const {
  copy_block(axes_, element_bytes_, static_cast<const std::byte*>(source) + source_offset_,
             static_cast<std::byte*>(target) + target_offset_);
}

}  // namespace hone
