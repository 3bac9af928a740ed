#include "import/open_model.h"

#include <algorithm>

#include "base/platform/file.h"
#include "base/text.h"
#include "formats/flat/flat.h"
#include "formats/foreign_files.h"
#include "formats/metadata/edge_metadata.h"
#include "formats/model_file.h"
#include "import/language/gguf_file.h"
#include "import/language/language.h"
#include "import/onnx/onnx.h"
#include "import/tensorflow/tensorflow.h"
#include "ops/schema/infer_shapes.h"
#include "passes/engine/optimize.h"

namespace hone {
namespace {

using Folder = std::optional<std::filesystem::path>;

void check_shaped_inputs(const Module& module, const ImportOptions& options) {
  std::vector<std::string> names;
  for (const TensorId id : module.main().inputs) names.push_back(quote(module.main().tensors[id].name));
  for (const Signature& signature : module.signatures) {
    for (const Signature::Port& port : signature.inputs) names.push_back(quote(port.name));
  }
  for (const auto& [name, shape] : options.input_shapes) {
    require(name.empty() ? module.main().inputs.size() == 1 : std::ranges::count(names, quote(name)) > 0,
            "a shape is given for {}, but the inputs are {}", name.empty() ? "an input with no name" : quote(name),
            join(names, ", "));
  }
}

std::vector<TensorId> named_edges(const Graph& graph, const std::vector<TensorId>& edges,
                                  const std::vector<std::string>& names, std::string_view noun) {
  std::vector<TensorId> chosen;
  for (const std::string& name : names) {
    const auto edge = std::ranges::find(edges, name, [&](TensorId id) { return graph.tensors[id].name; });
    require(edge != edges.end(), "there is no {} {}; only a frozen graph can be cut inside", noun, quote(name));
    chosen.push_back(*edge);
  }
  return names.empty() ? edges : chosen;
}

std::vector<EdgeEdit> replace_edges(std::vector<TensorId>& edges, const std::vector<TensorId>& chosen) {
  std::vector<EdgeEdit> moves;
  for (const TensorId id : chosen)
    moves.push_back({static_cast<std::size_t>(std::ranges::find(edges, id) - edges.begin())});
  edges = chosen;
  return moves;
}

/// Puts the inputs in the order that was asked for, and keeps the outputs that were.
void choose_edges(Module& module, const ImportOptions& options) {
  check_shaped_inputs(module, options);
  if (options.inputs.empty() && options.outputs.empty()) return;
  Graph& graph = module.main();
  const std::vector<TensorId> inputs = named_edges(graph, graph.inputs, options.inputs, "input");
  require(std::ranges::is_permutation(inputs, graph.inputs), "each of its {} inputs must be named once",
          graph.inputs.size());
  const std::vector<EdgeEdit> moved_inputs = replace_edges(graph.inputs, inputs);
  const std::vector<EdgeEdit> moved_outputs =
      replace_edges(graph.outputs, named_edges(graph, graph.outputs, options.outputs, "output"));
  if (find_edge_metadata(module).present()) edit_edge_metadata(module, moved_inputs, moved_outputs);
  const auto is_dropped = [&](const Signature::Port& port) {
    return std::ranges::count(graph.outputs, port.tensor) == 0;
  };
  for (Signature& signature : module.signatures) {
    if (signature.graph == 0) std::erase_if(signature.outputs, is_dropped);
  }
}

void reshape_inputs(Module& module, const ImportOptions& options) {
  for (const TensorId id : module.main().inputs) {
    Tensor& input = module.main().tensors[id];
    std::string name = input.name;
    for (const Signature& signature : module.signatures) {
      const auto port = std::ranges::find(signature.inputs, id, &Signature::Port::tensor);
      if (signature.graph == 0 && port != signature.inputs.end() && options.input_shapes.contains(port->name))
        name = port->name;
    }
    if (!options.input_shapes.contains(name) && !options.input_shapes.contains("")) continue;
    // Such a file often states sizes that can be changed.
    input.shape = chosen_shape(options, name, Shape(input.shape.size(), kUnknownSize));
    input.signature.clear();
  }
}

/// For a graph that Hone has built as it wants it.
Imported with_options(Imported imported, const ImportOptions& options) {
  apply_import_options(imported.module, options);
  return imported;
}

Imported read(const Bytes& file, const Folder& folder, const ImportOptions& options, bool is_to_run) {
  require(file.size() > 0, "the file is empty");
  Imported imported;
  if (identify_flat(file)) {
    imported.module = read_flat(file);
    apply_import_options(imported.module, options);
    return imported;
  }
  if (language::is_gguf(file)) return with_options(language::import_gguf(file), options);
  refuse_foreign_file(file);
  if (tensorflow::is_model(file)) {
    imported = tensorflow::import_model(file, folder, options);
  } else {
    require(is_onnx(file), "it is not a TFLite, Circle, ONNX or TensorFlow model, nor a GGUF file");
    imported = import_onnx(file, folder, options);
    choose_edges(imported.module, options);
  }
  infer_shapes(imported.module);
  if (folder) language::add_text_files(imported, *folder);
  if (is_to_run) optimize(imported.module, default_passes());
  return imported;
}

Imported read(const std::filesystem::path& path, const ImportOptions& options, bool is_to_run) {
  std::error_code ignored;
  const bool is_folder = std::filesystem::is_directory(path, ignored);
  std::filesystem::path file_path = is_folder ? path / tensorflow::kSavedModelFile : path;
  if (is_folder && !std::filesystem::exists(file_path, ignored)) {
    require(language::is_model_folder(path), "{}: it is a folder, and holds no {} or config.json", path.string(),
            tensorflow::kSavedModelFile);
    file_path = language::onnx_file_of(path);
  }
  if (file_path.empty() && is_folder) {
    Imported imported = language::import_folder(path);
    imported.module.source = path.string();
    return in_context([&] { return path.string(); }, [&] { return with_options(std::move(imported), options); });
  }
  const Bytes file = map_file(file_path);
  Imported imported = in_context([&] { return path.string(); },
                                 [&] { return read(file, file_path.parent_path(), options, is_to_run); });
  file.check_unchanged();
  imported.module.source = path.string();
  return imported;
}

}  // namespace

Shape chosen_shape(const ImportOptions& options, const std::string& name, const std::optional<Shape>& stated) {
  auto given = options.input_shapes.find(name);
  if (given == options.input_shapes.end()) given = options.input_shapes.find("");
  if (given == options.input_shapes.end()) {
    if (!stated) fail("the file states no shape for it, so one must be given");
    return *stated;
  }
  const auto fits = [](std::int32_t fixed, std::int32_t size) { return fixed == kUnknownSize || fixed == size; };
  if (stated && !std::ranges::equal(*stated, given->second, fits))
    fail("the shape {} does not fit its {}", to_string(given->second), to_string(*stated));
  element_count(given->second);
  return given->second;
}

void apply_import_options(Module& module, const ImportOptions& options) {
  reshape_inputs(module, options);
  choose_edges(module, options);
  infer_shapes(module);
}

Imported import_model(const std::filesystem::path& path, const ImportOptions& options) {
  return read(path, options, false);
}
Imported import_model(const Bytes& file, const ImportOptions& options) { return read(file, {}, options, false); }
Imported open_model(const std::filesystem::path& path, const ImportOptions& options) {
  return read(path, options, true);
}
Imported open_model(const Bytes& file, const ImportOptions& options) { return read(file, {}, options, true); }

}  // namespace hone
