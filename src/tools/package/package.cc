#include "tools/package/package.h"

#include "base/text.h"
#include "formats/flat/flat.h"
#include "formats/model_file.h"
#include "import/open_model.h"
#include "tools/package/join.h"

namespace hone::tools {
namespace {

/// A model may be listed many times, so the size of the files is no bound.
constexpr std::size_t kMaxJoinedTensors = 1'000'000;

Bytes read_model_file(Container& container, const Manifest& manifest, std::size_t number) {
  const std::string type = manifest.types.empty() ? "" : to_lower(manifest.types[number]);
  require(type.empty() || type == "tflite" || type == "circle",
          "its type {} is not supported; 'tflite' and 'circle' are", quote(type));
  Bytes file = container.read(manifest.models[number]);
  require(identify_flat(file).has_value(), "it is not a TFLite or Circle model");
  return file;
}

Package read_models(Container& container) {
  const Manifest manifest = read_manifest(container);
  Package package{{.warnings = manifest.warnings}};
  for (const std::string& config : manifest.configs)
    package.model.warnings.push_back(
        fmt::format("{} has settings of ONE's runtime, which are not used", quote(config)));
  const std::size_t count = manifest.wiring.empty() ? 1 : manifest.models.size();
  if (count < manifest.models.size())
    package.model.warnings.emplace_back("the manifest does not connect its models, so only the first is used");

  std::vector<Module> models;
  std::size_t tensors = 0;
  for (std::size_t number = 0; number < count; ++number) {
    in_context([&] { return manifest.models[number]; },
               [&] {
                 package.file = read_model_file(container, manifest, number);
                 models.push_back(manifest.wiring.empty() ? read_flat(package.file) : load_module(package.file));
               });
    models.back().source = manifest.models[number];
    for (const Graph& graph : models.back().graphs) tensors += graph.tensors.size();
    require(count == 1 || tensors <= kMaxJoinedTensors, "its models have more than {} tensors", kMaxJoinedTensors);
  }
  // As in ONE's runtime, a lone model keeps its own inputs and outputs.
  if (count == 1) package.model.module = models[0];
  if (manifest.wiring.empty()) return package;
  Module joined =
      in_context([] { return kManifestEntry; }, [&] { return join_models(std::move(models), manifest.wiring); });
  if (count > 1) package = {{std::move(joined), package.model.warnings}};
  return package;
}

Imported import_package(const std::filesystem::path& path, const ImportOptions& options) {
  Imported imported = read_package(path).model;
  in_module(imported.module, [&] { apply_import_options(imported.module, options); });
  return imported;
}

}  // namespace

Package read_package(const std::filesystem::path& path) {
  Package package = in_context([&] { return path.string(); }, [&] { return read_models(*open_container(path)); });
  package.model.module.source = path.string();
  for (std::string& warning : package.model.warnings) warning = fmt::format("{}: {}", path.string(), warning);
  return package;
}

Imported import_path(const std::filesystem::path& path, const ImportOptions& options) {
  return is_package(path) ? import_package(path, options) : import_model(path, options);
}

Imported open_path(const std::filesystem::path& path, const ImportOptions& options) {
  return is_package(path) ? import_package(path, options) : open_model(path, options);
}

}  // namespace hone::tools
