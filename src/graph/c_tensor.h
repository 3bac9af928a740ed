#pragma once

#include <algorithm>
#include <span>

#include "graph/shape.h"
#include "hone/hone.h"
#include "hone/types.h"

namespace hone {

static_assert(HONE_MAX_RANK == kMaxRank);

/// A tensor in the terms of the C interface. It points into `info`.
inline HoneTensor c_tensor(const TensorInfo& info, std::span<const std::byte> data) {
  HoneTensor tensor{.name = info.index < 0 ? nullptr : info.name.c_str(),
                    .type = static_cast<HoneType>(info.type),
                    .shape = {rank_of(info.shape), {}},
                    .scale_count = info.quantization.scales.size(),
                    .scales = info.quantization.scales.data(),
                    .zero_points = info.quantization.zero_points.data(),
                    .quantized_axis = info.quantization.axis,
                    .size_depends_on_data = info.size_depends_on_data ? 1 : 0,
                    .data = const_cast<std::byte*>(data.data()),
                    .bytes = data.size()};
  std::copy(info.shape.begin(), info.shape.end(), tensor.shape.sizes);
  return tensor;
}

}  // namespace hone
