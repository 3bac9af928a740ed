// Finding backends by name.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/module.h"
#include "hone/engine.h"
#include "runtime/session.h"

namespace hone {

struct KnownBackend {
  std::string name;
  /// Fails if this machine lacks it.
  std::function<const Backend&()> open;
};

/// Hone's own, and then the plug-ins in the folders of HONE_BACKEND_PATH.
std::vector<KnownBackend> known_backends();

/// Those of a list such as "opencl,cpu". Fails on an unknown name, and lists those that there are.
std::vector<KnownBackend> parse_backends(std::string_view list);

/// Passes each message on once, since a plan that is prepared again would repeat itself. Without `warn`, it prints.
std::function<void(const std::string&)> once_each(const std::function<void(const std::string&)>& warn);

/// With the backends, rules, threads, precision and custom operators of the options. The caller keeps `module` alive.
/// A backend that this machine lacks is left out with a warning, unless all are.
Session open_session(const Module& module, const EngineOptions& options,
                     std::shared_ptr<WeightCache> weights = std::make_shared<WeightCache>());

}  // namespace hone
