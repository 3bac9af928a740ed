// An nnpackage's metadata/MANIFEST.
#pragma once

#include <compare>
#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "tools/package/container.h"

namespace hone::tools {

inline constexpr std::size_t kMaxModels = 1024;

/// An input or an output of a model's first graph, by position.
struct Port {
  std::size_t model = 0;
  std::size_t position = 0;

  auto operator<=>(const Port&) const = default;
};

/// "1:0:2", with the number of the graph in the middle.
std::string port_name(Port port);

struct Link {
  Port from;
  Port to;
};

struct Wiring {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Link> links;

  bool empty() const { return inputs.empty() && outputs.empty() && links.empty(); }
};

struct Manifest {
  /// As entry_name() gives them.
  std::vector<std::string> models;
  /// One for each model, or none.
  std::vector<std::string> types;
  /// Settings of ONE's runtime.
  std::vector<std::string> configs;
  Wiring wiring;
  /// Keys that the format does not have, with their JSON, and what to say of them.
  std::map<std::string, std::string> other_keys;
  std::vector<std::string> warnings;
};

Manifest read_manifest(Container& container);
std::string format_manifest(const Manifest& manifest);

}  // namespace hone::tools
