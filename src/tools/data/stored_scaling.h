// How a model's pictures are scaled, as its TFLite metadata says.
#pragma once

#include <optional>

#include "graph/module.h"
#include "tools/data/image_options.h"

namespace hone::tools {

/// An annotation of an input. The metadata is read only when a picture needs it.
struct StoredScaling {
  Bytes metadata;
  std::size_t position = 0;
  bool is_bgr = false;
};

void annotate_stored_scaling(Tensor& form, const Module& module, std::size_t position);

/// Of an annotated input that takes pictures; nothing if the model does not say.
std::optional<Normalization> stored_scaling(const Tensor& form);

/// Says that the input takes pictures that are scaled so.
void store_scaling(Module& module, std::size_t position, const Normalization& normalization);

/// After quantisation: forgets the range of each edge whose type is no longer that in `before`.
void drop_stale_ranges(Module& module, const Graph& before);

}  // namespace hone::tools
