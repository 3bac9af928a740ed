// The .conn.json and .conn.ini of ONE's partitioner: which parts make up a model, connected by the names of tensors.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace hone::tools {

struct ModelEdges {
  std::string file;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

struct Connections {
  ModelEdges source;
  /// In the order of running.
  std::vector<ModelEdges> parts;
};

/// From JSON.
Connections read_connections(const std::filesystem::path& path);

std::string connections_json(const Connections& connections);
std::string connections_ini(const Connections& connections);

}  // namespace hone::tools
