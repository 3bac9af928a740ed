#include "import/tensorflow/tensorflow.h"

#include "import/tensorflow/graph_def.h"

namespace hone::tensorflow {
namespace {

/// Schema version 1, and then a graph. An ONNX model starts alike, but with a version of at least 3.
bool is_saved_model(std::string_view text) { return text.starts_with("\x08\x01\x12"); }

}  // namespace

bool is_keras(const Bytes& file) {
  constexpr std::size_t kFirstEntryName = 30;
  const std::string_view text = file.text();
  return text.starts_with("\x89HDF") ||
         (text.starts_with("PK\x03\x04") &&
          text.substr(std::min(kFirstEntryName, text.size())).starts_with("metadata.json"));
}

bool is_model(const Bytes& file) {
  constexpr std::size_t kHeadSize = 4096;
  const std::string_view head = file.text().substr(0, kHeadSize);
  const auto has = [&](std::string_view text) { return head.find(text) != std::string_view::npos; };
  require(!is_keras(file),
          "Keras files are not supported; write a SavedModel with keras.models.load_model(FILE).export(FOLDER), and "
          "give that folder");
  require(!head.starts_with("saved_model_schema_version") && !(has("node {") && has("op: \"")),
          "a graph in text form is not supported; write it with tf.io.write_graph(..., as_text=False)");
  // A GraphDef starts with a node.
  return is_saved_model(head) || head.starts_with('\x0A');
}

Imported import_model(const Bytes& file, const std::optional<std::filesystem::path>& folder,
                      const ImportOptions& options) {
  if (!is_saved_model(file.text())) return import_frozen_graph(file, options);
  if (!folder) fail("a SavedModel must be opened by its path, since its variables are other files");
  require(!options.bcq_outputs, "BCQ constants are read from a frozen graph, and this is a SavedModel");
  return import_saved_model(file, *folder, options);
}

}  // namespace hone::tensorflow
