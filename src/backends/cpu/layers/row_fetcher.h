#pragma once

#include <array>
#include <span>

#include "backends/cpu/layers/layer.h"

namespace hone::cpu {

/// A product fetches the next weights while it runs. Light weights are in the second cache after a band's first chunk,
/// and it gains more by fetching what large tensors lack there: the chunk's output and its epilogue's operands, and the
/// next chunk's input.
class RowFetcher {
 public:
  /// The chunk writes `rows` by so many calls of a product. `down` is the layer's window along the input's height.
  RowFetcher(const Band& band, const Frame& output, const WindowAxis& down, Interval rows, std::size_t weight_bytes,
             int calls);

  /// Gives the next call its share, if there is anything to fetch.
  void aim(GemmCall& call);

 private:
  void add(const std::byte* tensor, std::ptrdiff_t row_bytes, int height, Interval rows);

  std::array<std::span<const std::byte>, 3> spans_;
  int count_ = 0;
  int calls_;
  int done_ = 0;
};

}  // namespace hone::cpu
