// `hone backends`, and `hone inspect --backend`.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "graph/module.h"
#include "hone/engine.h"

namespace hone::tools {

struct BackendStatus {
  std::string name;
  bool is_available = false;
  /// What it runs on, or why it cannot.
  std::string description;
};

std::vector<BackendStatus> survey_backends();
std::string format_backends(std::span<const BackendStatus> backends);

/// A model with nodes that only a run prepares is run once, on zeros.
std::vector<NodePlacement> place(const Module& module, const EngineOptions& options);
std::string format_placement(std::span<const NodePlacement> nodes);

}  // namespace hone::tools
