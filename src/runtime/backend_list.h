#pragma once

#include <functional>
#include <string>
#include <vector>

#include "graph/module.h"
#include "hone/placement.h"
#include "runtime/backend.h"

namespace hone {

/// The backends of a session in order of preference, and what the user has said of single nodes.
struct BackendList {
  struct Entry {
    std::string name;
    const Backend* backend;
  };

  /// Whether one of them works elsewhere than on the host.
  bool has_device() const;
  /// The one backend that runs every node at any sizes. Otherwise the nodes are shared out for each new shape, since
  /// both what a device takes and what is worth its way there depend on sizes.
  const Backend* sole_backend() const;

  std::vector<Entry> entries;
  std::vector<NodeRule> pins;
  std::vector<NodeRule> exclusions;
  std::function<void(const std::string&)> warn = [](const std::string&) {};
};

/// On a node that no device is offered.
struct TiedToHost {
  const char* reason;
};

/// Whether `nodes`, a NodeRule's, names a node that has its Origin.
bool names_node(const std::string& nodes, const NodeView& node);

/// Fails if `nodes` is no operator, and no number or output of a node of the module.
void check_node_name(const Module& module, const std::string& nodes);

/// "opencl: it is excluded; npu: ..."
std::string format_refusals(std::span<const NodePlacement::Refusal> refusals);

/// With no backend yet.
NodePlacement placement_of(const NodeView& node, Origin origin);

/// Numbers the partitions of `more` on from those of `nodes`.
void append_placement(std::vector<NodePlacement>& nodes, std::vector<NodePlacement> more);

}  // namespace hone
