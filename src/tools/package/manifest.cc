#include "tools/package/manifest.h"

#include <algorithm>
#include <array>

#include "base/check.h"
#include "base/parse_number.h"
#include "base/split_list.h"
#include "base/text.h"
#include "formats/text/json_file.h"
#include "formats/text/text_file.h"

namespace hone::tools {
namespace {

constexpr std::size_t kMaxManifestBytes = 1 << 20;

Port parse_port(const Json& value) {
  const std::string text = text_of(value);
  const std::vector<std::string> parts = split_fields(text, ':');
  std::array<std::size_t, 3> numbers{};
  bool is_valid = parts.size() == numbers.size();
  for (std::size_t index = 0; is_valid && index < parts.size(); ++index) {
    const auto number = parse_number<std::size_t>(parts[index]);
    is_valid = number.has_value();
    numbers[index] = number.value_or(0);
  }
  require(is_valid, "{} is not MODEL:SUBGRAPH:POSITION, such as '0:0:1'", quote(text));
  require(numbers[1] == 0, "{} names subgraph {}, but only subgraph 0 can be connected", quote(text), numbers[1]);
  return {numbers[0], numbers[2]};
}

Wiring parse_wiring(const Json& root) {
  Wiring wiring;
  with_each(root, "pkg-inputs", [&](const Json& port) { wiring.inputs.push_back(parse_port(port)); });
  with_each(root, "pkg-outputs", [&](const Json& port) { wiring.outputs.push_back(parse_port(port)); });
  with_each(root, "model-connect", [&](const Json& entry) {
    check_keys(entry, {"from", "to"});
    Port from;
    with_needed_key(entry, "from", [&](const Json& port) { from = parse_port(port); });
    with_each(entry, "to", [&](const Json& port) { wiring.links.push_back({from, parse_port(port)}); });
  });
  return wiring;
}

Manifest parse_manifest(const Json& root) {
  Manifest manifest{.types = texts_of(root, "model-types"), .wiring = parse_wiring(root)};
  with_key(root, "major-version", [](const Json& version) {
    require(version == "1" || version == 1, "it is {}, and only version 1 is known", version.dump());
  });
  with_each(root, "models", [&](const Json& name) { manifest.models.push_back(entry_name(text_of(name))); });
  with_each(root, "configs", [&](const Json& name) {
    // ONE writes an empty name for none.
    if (!text_of(name).empty()) manifest.configs.push_back(entry_name(text_of(name)));
  });
  const std::vector<std::string_view> keys = {"major-version", "minor-version", "patch-version",
                                              "configs",       "models",        "model-types",
                                              "pkg-inputs",    "pkg-outputs",   "model-connect"};
  for (const auto& entry : root.items()) {
    if (std::ranges::count(keys, entry.key()) == 0) manifest.other_keys[entry.key()] = entry.value().dump();
  }
  try {
    check_keys(root, keys);
  } catch (const Error& error) {
    // A later version may have more keys.
    manifest.warnings.push_back(fmt::format("{}: {}", kManifestEntry, error.what()));
  }
  require(!manifest.models.empty(), "it lists no 'models'");
  require(manifest.models.size() <= kMaxModels, "it lists {} models, and the limit is {}", manifest.models.size(),
          kMaxModels);
  require(manifest.types.empty() || manifest.types.size() == manifest.models.size(),
          "'models' and 'model-types' have {} and {} entries", manifest.models.size(), manifest.types.size());
  return manifest;
}

}  // namespace

std::string port_name(Port port) { return fmt::format("{}:0:{}", port.model, port.position); }

Manifest read_manifest(Container& container) {
  return in_context([] { return kManifestEntry; },
                    [&] {
                      const Bytes file = container.read(kManifestEntry);
                      require(file.size() <= kMaxManifestBytes, "it is larger than {} bytes", kMaxManifestBytes);
                      return parse_manifest(parse_json(as_text(file)));
                    });
}

std::string format_manifest(const Manifest& manifest) {
  const Wiring& wiring = manifest.wiring;
  nlohmann::ordered_json root;
  root["major-version"] = "1";
  root["minor-version"] = wiring.empty() ? "2" : "3";
  root["patch-version"] = "0";
  root["configs"] = manifest.configs;
  root["models"] = manifest.models;
  root["model-types"] = manifest.types;
  for (const Port port : wiring.inputs) root["pkg-inputs"].push_back(port_name(port));
  for (const Port port : wiring.outputs) root["pkg-outputs"].push_back(port_name(port));
  std::map<Port, std::vector<std::string>> readers;
  for (const Link& link : wiring.links) readers[link.from].push_back(port_name(link.to));
  for (const auto& [from, to] : readers) root["model-connect"].push_back({{"from", port_name(from)}, {"to", to}});
  for (const auto& [key, value] : manifest.other_keys) root[key] = nlohmann::ordered_json::parse(value);
  return format_file(root);
}

}  // namespace hone::tools
