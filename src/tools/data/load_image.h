#pragma once

#include "base/bytes.h"
#include "graph/graph.h"
#include "tools/data/image_options.h"

namespace hone::tools {

/// On a constant that load_image() made.
struct FromImage {};

inline bool is_from_image(const Tensor& tensor) { return tensor.annotations.find<FromImage>() != nullptr; }

/// A constant for the input. Where that is open, it has the picture's own size.
Tensor load_image(const Bytes& file, Tensor input, const ImageOptions& options);

}  // namespace hone::tools
