#include "tools/package/pack.h"

#include <algorithm>

#include "base/platform/file.h"
#include "base/text.h"
#include "formats/flat/flat.h"
#include "formats/foreign_files.h"
#include "formats/model_file.h"
#include "tools/commands/json.h"
#include "tools/one_compat/partition/connections.h"
#include "tools/package/join.h"
#include "tools/text/console.h"
#include "tools/text/file_names.h"

namespace hone::tools {
namespace {

namespace fs = std::filesystem;

/// Connects each input to the latest output of its name, if there is one.
class NameWiring {
 public:
  /// `files` are those of `models`. One that must hand its input on is written anew.
  NameWiring(std::vector<Module>& models, std::vector<Bytes>& files) : models_(models), files_(files) {
    for (std::size_t model = 0; model < models.size(); ++model) add(model);
  }

  /// Without names, the inputs are those that nothing feeds, and the outputs those that nothing reads.
  Wiring finish(const std::optional<ModelEdges>& whole) {
    if (!whole) {
      for (const Link& link : wiring_.links) std::erase(wiring_.outputs, link.from);
      return wiring_;
    }
    wiring_.inputs = find_all(inputs_, whole->inputs, "input");
    wiring_.outputs = find_all(outputs_, whole->outputs, "output");
    return wiring_;
  }

 private:
  using Names = std::map<std::string, Port>;

  static std::vector<Port> find_all(const Names& ports, std::span<const std::string> names, std::string_view noun) {
    std::vector<Port> found;
    for (const std::string& name : names) {
      require(ports.contains(name), "none of the models has the {} {}", noun, quote(name));
      found.push_back(ports.at(name));
    }
    return found;
  }

  std::vector<std::string> names_of(std::size_t model, const std::vector<TensorId>& ids) const {
    std::vector<std::string> names;
    for (const TensorId id : ids) {
      const std::string& name = models_[model].main().tensors[id].name;
      require(!name.empty() && std::ranges::count(names, name) == 0,
              "{}: models are connected by name, but {} is not the name of one input or output", models_[model].source,
              quote(name));
      names.push_back(name);
    }
    return names;
  }

  /// An input of a package feeds one model, so that model gives it to the others as a further output.
  Port hand_on(Port input) {
    Graph& graph = models_[input.model].main();
    graph.outputs.push_back(graph.inputs[input.position]);
    files_[input.model] = write_flat(models_[input.model], identify_flat(files_[input.model]).value());
    return {input.model, graph.outputs.size() - 1};
  }

  void add(std::size_t model) {
    Port port{model};
    for (const std::string& name : names_of(model, models_[model].main().inputs)) {
      if (!outputs_.contains(name) && inputs_.contains(name)) outputs_[name] = hand_on(inputs_[name]);
      if (outputs_.contains(name)) {
        wiring_.links.push_back({outputs_[name], port});
      } else {
        wiring_.inputs.push_back(inputs_[name] = port);
      }
      ++port.position;
    }
    port.position = 0;
    for (const std::string& name : names_of(model, models_[model].main().outputs)) {
      wiring_.outputs.push_back(outputs_[name] = port);
      ++port.position;
    }
  }

  std::vector<Module>& models_;
  std::vector<Bytes>& files_;
  Names inputs_;
  Names outputs_;
  Wiring wiring_;
};

Wiring connect_by_name(std::span<const fs::path> paths, std::vector<Bytes>& files,
                       const std::optional<ModelEdges>& whole) {
  std::vector<Module> models;
  for (const fs::path& path : paths) models.push_back(load_module(path));
  Wiring wiring = NameWiring(models, files).finish(whole);
  if (wiring.links.empty() && !whole)
    print_warning("no input has the name of an earlier output, so no models are connected");
  join_models(std::move(models), wiring);
  return wiring;
}

std::string type_of(const fs::path& path, const Bytes& file) {
  const std::optional<Format> format = identify_flat(file);
  // What the compiler of ONE's NPU writes.
  if (!format && path.extension() == ".tvn") return "tvn";
  if (!format) in_context([&] { return path.string(); }, [&] { refuse_foreign_file(file); });
  require(format.has_value(), "{}: it is not a TFLite or Circle model; 'hone convert' makes one", path.string());
  in_context([&] { return path.string(); }, [&] { read_flat(file); });
  return format == Format::kCircle ? "circle" : "tflite";
}

/// Empty if nothing is there. What is there and is no package is not Hone's to replace.
Manifest earlier_manifest(const fs::path& path) {
  std::error_code ignored;
  if (!fs::exists(path, ignored) || fs::is_empty(path, ignored)) return {};
  try {
    return read_manifest(*open_container(path));
  } catch (const Error& error) {
    fail("{}: cannot write: it exists, and is no package that Hone can read; move it away first\n  {}", path.string(),
         error.what());
  }
}

}  // namespace

bool names_zip(const fs::path& path) { return to_lower(path.extension().string()) == ".zip"; }

void check_package_path(const fs::path& path) {
  check_can_make_folder(names_zip(path) ? path.parent_path() : path);
  std::error_code ignored;
  if (!fs::is_directory(path, ignored)) return static_cast<void>(earlier_manifest(path));
  require(!names_zip(path), "{}: cannot write: it is a folder", path.string());
  require(!fs::equivalent(path, ".", ignored), "{}: cannot write: a package cannot replace the working directory",
          path.string());
  require(fs::is_empty(path, ignored) || is_package(path),
          "{}: cannot write: this folder is neither empty nor a package", path.string());
}

void run_pack(const PackRequest& request) {
  check_package_path(request.package);
  std::vector<fs::path> paths = request.models;
  std::optional<ModelEdges> whole;
  if (paths.size() == 1 && paths[0].extension() == ".json") {
    const Connections connections = read_connections(request.models[0]);
    whole = connections.source;
    paths.clear();
    for (const ModelEdges& part : connections.parts) paths.push_back(request.models[0].parent_path() / part.file);
  }
  require(paths.size() <= kMaxModels, "there are {} models, and the limit is {}", paths.size(), kMaxModels);

  const Manifest earlier = earlier_manifest(request.package);
  const std::set<std::string> outdated(earlier.models.begin(), earlier.models.end());
  Manifest manifest{.configs = earlier.configs, .other_keys = earlier.other_keys};
  std::vector<Bytes> files;
  for (const fs::path& path : paths) {
    manifest.types.push_back(type_of(path, files.emplace_back(map_file(path))));
    const std::string name = entry_name(path.filename());
    require(std::ranges::count(manifest.models, name) == 0, "two of the models are called {}", quote(name));
    manifest.models.push_back(name);
  }
  if (paths.size() > 1) manifest.wiring = connect_by_name(paths, files, whole);

  Entries entries = {{kManifestEntry, Bytes::copy_of(std::as_bytes(std::span<const char>(format_manifest(manifest))))}};
  for (std::size_t index = 0; index < files.size(); ++index) entries[manifest.models[index]] = files[index];
  make_folder(request.package.parent_path());
  if (names_zip(request.package)) {
    write_zip(request.package, entries, outdated);
  } else {
    write_folder(request.package, entries, outdated);
  }
  if (request.as_json) return print_result(format_json(request.package, manifest.models));
  print_result(
      fmt::format("pack: {} -> {}\n", printable(join(manifest.models, ", ")), printable(request.package.string())));
}

}  // namespace hone::tools
