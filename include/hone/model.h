#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hone/error.h"
#include "hone/export.h"
#include "hone/types.h"

namespace hone {

enum class Format { kTflite, kCircle };

/// An entry point of a model. Its inputs and outputs have the signature's names, not their tensors'.
struct SignatureInfo {
  std::string key;
  std::int32_t graph = 0;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
};

/// A network and its weights. A model never changes, so copies are cheap and threads may share one.
class HONE_API Model {
 public:
  /// Maps a .tflite or .circle file, or imports an ONNX, TensorFlow or GGUF model, or a Hugging Face folder. Content
  /// tells them apart.
  static Model load(const std::filesystem::path& path);
  /// Reads a file's bytes, which are copied.
  static Model load(std::span<const std::byte> file);

  /// Writes the format that the extension names. The file appears whole or not at all.
  void save(const std::filesystem::path& path) const;
  std::vector<std::byte> serialize(Format format) const;

  /// Of the first graph.
  std::vector<TensorInfo> inputs() const;
  std::vector<TensorInfo> outputs() const;
  std::vector<SignatureInfo> signatures() const;
  /// By their indices in the file.
  std::vector<TensorInfo> tensors(std::int32_t graph = 0) const;

  /// The bytes of the metadata entry of that name, for as long as the model lives; none if there is no such entry.
  std::span<const std::byte> metadata(std::string_view name) const;

 private:
  friend struct ModelAccess;
  struct State;
  explicit Model(std::shared_ptr<const State> state);

  std::shared_ptr<const State> state_;
};

}  // namespace hone
