// Inputs that take raw pixels, because their normalisation is folded into the model. The model's metadata says what was
// folded, so that it can be given the same pictures as its original, and be compared with it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/module.h"
#include "hone/compiler.h"
#include "quantize/samples.h"
#include "tools/data/image_options.h"

namespace hone::tools {

/// Puts a 1 x 1 convolution after each input that takes pictures. Folding into the first layer's weights would turn
/// its padding from the mean into black. Returns warnings.
std::vector<std::string> fold_normalization(Module& module, const ImageOptions& options);

/// Stores in the model's metadata what the options say of its pictures.
void record_scaling(Module& module, const ImageOptions& options);

/// What the metadata says of a form's pictures, unless the options give a scaling themselves.
std::optional<Normalization> scaling_in_place_of(const ImageOptions& options, const Tensor& form);

/// Tells the quantiser which inputs take pixels. Raw ones become UINT8, unless they have an EdgeType or the options
/// name another.
void mark_pixel_inputs(Module& module, const QuantizeOptions& options);

/// Where only the weights were quantised, such an input is still float. Gives it the UINT8 that `marked` asks for.
void narrow_pixel_inputs(Module& quantized, const Graph& marked);

/// Turns the random floats of each input that takes raw pixels into pixels.
Samples with_drawn_pixels(const Module& module, Samples drawn);

/// The input, annotated with its Normalization if that is folded, and its StoredScaling. So are the samples that are
/// made from it.
Tensor input_form(const Module& module, int graph, std::size_t position);

inline const Normalization* folded_into(const Tensor& form) { return form.annotations.find<Normalization>(); }

/// `given` as pixels or as normalised values, whichever `form` takes. Its layout stays.
Tensor on_scale_of(const Tensor& form, Tensor given);

}  // namespace hone::tools
