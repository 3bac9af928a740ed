// The two functions that LiteRT loads, and the callbacks behind them. No exception gets past this file.

#include <algorithm>
#include <cstdio>
#include <exception>
#include <mutex>

#include "backends/backends.h"
#include "delegate/partition.h"
#include "hone/export.h"
#include "runtime/thread_pool.h"

namespace hone::delegate {
namespace {

using litert::Status;

/// It never changes once it is made, so any number of interpreters may use it, on any threads.
struct Plugin {
  litert::Delegate interface {};
  Settings settings;
  /// Its backends are opened once, and each partition has a copy.
  Session session;
};

/// What the partitions of one graph are made from. LiteRT asks for them during replace_nodes(), and passes no pointer
/// but the delegate, which is shared.
struct Replacement {
  const SourceGraph& source;
  const Claim& claim;
  const Session& session;
  static inline thread_local const Replacement* current = nullptr;
};

template <class Body>
Status guarded(litert::Context* context, const Body& body) noexcept {
  try {
    body();
    return Status::kOk;
  } catch (const std::exception& error) {
    context->report(context, "hone: %s", error.what());  // NOLINT(*-vararg)
  } catch (...) {
    context->report(context, "hone: a backend has thrown an unknown exception");  // NOLINT(*-vararg)
  }
  return Status::kError;
}

void* create_partition(litert::Context* context, const char* group, std::size_t /*size*/) {
  std::unique_ptr<Partition> partition;
  guarded(context, [&] {
    const Replacement* from = Replacement::current;
    if (from == nullptr) fail("a partition cannot be made once the delegate is applied");
    partition = std::make_unique<Partition>(from->source, from->claim,
                                            *reinterpret_cast<const litert::NodeGroup*>(group), from->session);
  });
  return partition.release();
}

void destroy_partition(litert::Context* context, void* state) {
  const std::unique_ptr<Partition> partition(static_cast<Partition*>(state));
  if (partition) partition->restore_empty_outputs(*context);
}

template <void (Partition::*kMethod)(litert::Context&)>
Status call(litert::Context* context, litert::Node* node) {
  if (node->state == nullptr) return Status::kError;
  return guarded(context, [&] { (static_cast<Partition*>(node->state)->*kMethod)(*context); });
}

constexpr litert::Registration kKernel = {.create = create_partition,
                                          .destroy = destroy_partition,
                                          .prepare = call<&Partition::prepare>,
                                          .invoke = call<&Partition::run>,
                                          .custom_name = "Hone",
                                          .version = 1};

void print_claim(int graph, const SourceGraph& source, const Claim& claim) {
  std::string text = fmt::format("hone: subgraph {}: {} of {} nodes in {} partition{}\n", graph, claim.nodes.size(),
                                 source.order.size(), claim.partitions, claim.partitions == 1 ? "" : "s");
  for (const NodeId id : source.order) {
    if (!claim.refusals[id].empty())
      text += fmt::format("hone: {} stays with LiteRT: {}\n", describe_node(source.graph, id), claim.refusals[id]);
  }
  fmt::print(stderr, "{}", text);
}

Status apply(litert::Context* context, litert::Delegate* interface) {
  return guarded(context, [&] {
    const Plugin& plugin = *static_cast<const Plugin*>(interface->owner);
    litert::require_recent_host(*context);
    const SourceGraph source(*context);
    const Claim claim = claim_nodes(*context, source, plugin.settings, plugin.session.backends);
    if (plugin.settings.is_verbose) print_claim(litert::graph_index(*context), source, claim);

    Session session = plugin.session;
    session.threads = plugin.settings.threads.value_or(std::clamp(context->threads, 1, kMaxThreads));
    const litert::OwnedInts nodes = litert::make_ints(claim.nodes);
    const Replacement replacement{source, claim, session};
    Replacement::current = &replacement;
    const Status status = context->replace_nodes(context, kKernel, nodes.get(), interface);
    Replacement::current = nullptr;
    require(status == Status::kOk, "LiteRT cannot replace the nodes");
  });
}

litert::Delegate* create(const char* const* keys, const char* const* values, std::size_t count) {
  auto plugin = std::make_unique<Plugin>();
  for (std::size_t index = 0; index < count; ++index) {
    require(keys[index] != nullptr && values[index] != nullptr, "option {} is a null pointer", index);
    plugin->settings.set(keys[index], values[index]);
  }
  plugin->settings.engine.on_warning = [](const std::string& message) {
    fmt::print(stderr, "hone: warning: {}\n", message);
  };
  const Module none{.graphs = {Graph()}};
  plugin->session = in_context([] { return std::string("option 'backends'"); },
                               [&] { return open_session(none, plugin->settings.engine); });
  plugin->session.module = nullptr;
  // It remembers what it has said, and interpreters may run on several threads.
  auto& warn = plugin->session.backends.warn;
  warn = [warn, mutex = std::make_shared<std::mutex>()](const std::string& message) {
    const std::scoped_lock lock(*mutex);
    warn(message);
  };
  plugin->interface = {.owner = plugin.get(), .apply = apply, .flags = litert::kAllowsDynamicTensors};
  return &plugin.release()->interface;
}

}  // namespace

extern "C" HONE_API litert::Delegate* tflite_plugin_create_delegate(const char* const* keys, const char* const* values,
                                                                    std::size_t count, void (*report)(const char*)) {
  try {
    return create(keys, values, count);
  } catch (const std::exception& error) {
    if (report != nullptr) {
      report(error.what());
    } else {
      std::fprintf(stderr, "hone: %s\n", error.what());  // NOLINT(*-vararg,*-err33-c,*-use-std-print)
    }
    return nullptr;
  }
}

extern "C" HONE_API void tflite_plugin_destroy_delegate(litert::Delegate* delegate) {
  if (delegate != nullptr) delete static_cast<Plugin*>(delegate->owner);
}

}  // namespace hone::delegate
