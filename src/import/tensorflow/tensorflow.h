// TensorFlow's models, read without TensorFlow. The modules still need their shapes inferred.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "import/import_options.h"

namespace hone::tensorflow {

inline constexpr std::string_view kSavedModelFile = "saved_model.pb";

/// On an input or output of a SavedModel: its name in TensorFlow's graph, which other converters give it.
struct EdgeName {
  std::string name;
};

/// By its first bytes: Keras's HDF5 form or its zip.
bool is_keras(const Bytes& file);

/// By its first bytes. Fails, and says what to do, on a model of TensorFlow or Keras in a form that Hone does not read.
bool is_model(const Bytes& file);

/// Either of the two below. `folder` is the one that the file lies in, if it has one.
Imported import_model(const Bytes& file, const std::optional<std::filesystem::path>& folder,
                      const ImportOptions& options);

/// A binary GraphDef whose variables have become constants.
Imported import_frozen_graph(const Bytes& file, const ImportOptions& options);

/// `file` is the saved_model.pb of `folder`. Each serving signature becomes a graph, `serving_default` the first.
Imported import_saved_model(const Bytes& file, const std::filesystem::path& folder, const ImportOptions& options);

}  // namespace hone::tensorflow
