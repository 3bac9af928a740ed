// What TFLITE_METADATA, which MediaPipe and the Task library read, says of the first graph's inputs and outputs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/module.h"

namespace hone {

/// Of an input that takes (pixel - mean) / deviation, before any quantisation.
struct PictureMetadata {
  enum class Colors : std::int8_t { kOther, kRgb, kGrey };

  /// One value, or one for each channel.
  std::vector<float> mean;
  std::vector<float> deviation;
  Colors colors = Colors::kOther;

  bool operator==(const PictureMetadata&) const = default;
};

/// Not present if the model has none.
Bytes find_edge_metadata(const Module& module);

std::optional<PictureMetadata> read_picture_metadata(const Bytes& metadata, std::size_t input);

/// The name of the appended file that has a label for each score of the output; empty if none has.
std::string read_label_file(const Bytes& metadata, std::size_t output);

struct EdgeEdit {
  /// Its position before the edit.
  std::size_t source = 0;
  std::optional<PictureMetadata> picture;
  std::string label_file;
  /// Whether its least and largest values no longer hold.
  bool drops_range = false;
};

/// One for each input or output, which changes nothing.
std::vector<EdgeEdit> unchanged_edges(std::size_t count);

/// Describes the edges as the module has them now. All that an edit does not name is kept.
void edit_edge_metadata(Module& module, const std::vector<EdgeEdit>& inputs, const std::vector<EdgeEdit>& outputs);

}  // namespace hone
