#include "import/open_model.h"

#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "formats/flat/flat.h"
#include "formats/model_file.h"
#include "import/onnx/onnx.h"
#include "ops/infer_shapes.h"
#include "passes/optimize.h"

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

Imported read_flat_with_shapes(const Bytes& file, const ImportOptions& options) {
  Module module = read_flat(file);
  for (const TensorId id : module.main().inputs) {
    Tensor& input = module.main().tensors[id];
    if (!options.input_shapes.contains(input.name) && !options.input_shapes.contains("")) continue;
    // Such a file often states sizes that can be changed.
    input.shape = chosen_shape(options, input.name, Shape(input.shape.size(), kUnknownSize));
    input.signature.clear();
  }
  return {std::move(module)};
}

Imported read(const Bytes& file, const Folder& folder, const ImportOptions& options, bool is_to_run) {
  const bool is_flat = identify_flat(file).has_value();
  require(is_flat || is_onnx(file), "it is not a TFLite, Circle, ONNX or TensorFlow model");
  Imported imported = is_flat ? read_flat_with_shapes(file, options) : import_onnx(file, folder, options);
  check_shaped_inputs(imported.module, options);
  infer_shapes(imported.module);
  if (is_to_run && !is_flat) optimize(imported.module, default_passes());
  return imported;
}

Imported read(const std::filesystem::path& path, const ImportOptions& options, bool is_to_run) {
  const Bytes file = map_file(path);
  Imported imported =
      in_context([&] { return path.string(); }, [&] { return read(file, path.parent_path(), options, is_to_run); });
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

Imported import_model(const std::filesystem::path& path, const ImportOptions& options) {
  return read(path, options, false);
}
Imported import_model(const Bytes& file, const ImportOptions& options) { return read(file, {}, options, false); }
Imported open_model(const std::filesystem::path& path, const ImportOptions& options) {
  return read(path, options, true);
}
Imported open_model(const Bytes& file, const ImportOptions& options) { return read(file, {}, options, true); }

}  // namespace hone
