#include "backends/plugin/plugin_backend.h"

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>

#include "base/platform/shared_library.h"
#include "graph/c_tensor.h"
#include "graph/extract.h"
#include "hone/backend_plugin.h"
#include "ops/reference/coded_matrix.h"
#include "ops/schema/registry.h"

namespace hone {
namespace {

/// A graph in C's terms, with all that those point into.
class PlainPart {
 public:
  PlainPart(Graph graph, int threads, bool may_round) : graph_(std::move(graph)) {
    for (TensorId id = 0; id < graph_.tensor_count(); ++id) {
      const Tensor& tensor = graph_.tensors[id];
      HoneTensor& plain =
          tensors_.emplace_back(c_tensor(infos_.emplace_back(tensor_infos(graph_, {id})[0]), tensor.data.view()));
      plain.bytes = tensor.byte_size();
    }
    for (const Node& node : graph_.nodes) {
      std::vector<HoneNodeOption>& options = options_.emplace_back();
      for (const OptionField& field : find_operator(node)->options.fields) options.push_back(plain_option(field, node));
      nodes_.push_back({keep(op_name(node)), node.inputs.data(), node.inputs.size(), node.outputs.data(),
                        node.outputs.size(), options.data(), options.size(), node.custom_options.data(),
                        node.custom_options.size()});
    }
    part_ = {tensors_.data(),
             tensors_.size(),
             nodes_.data(),
             nodes_.size(),
             graph_.inputs.data(),
             graph_.inputs.size(),
             graph_.outputs.data(),
             graph_.outputs.size(),
             threads,
             may_round ? HONE_PRECISION_FAST : HONE_PRECISION_EXACT};
  }
  PlainPart(const PlainPart&) = delete;
  PlainPart& operator=(const PlainPart&) = delete;
  ~PlainPart() = default;

  const HonePart* get() const { return &part_; }

 private:
  const char* keep(std::string_view text) { return texts_.emplace_back(text).c_str(); }

  HoneNodeOption plain_option(const OptionField& field, const Node& node) {
    std::vector<double>& values = values_.emplace_back();
    const char* text = nullptr;
    std::visit(
        [&]<class T>(const T& value) {
          if constexpr (std::is_same_v<T, std::string>) {
            text = keep(value);
          } else if constexpr (std::is_arithmetic_v<T>) {
            values.push_back(static_cast<double>(value));
          } else {
            values.assign(value.begin(), value.end());
          }
        },
        field.value_in(node.options));
    if (!field.choices.empty()) text = keep(field.choices[static_cast<std::size_t>(values[0])]);
    return {keep(field.name), values.data(), values.size(), text};
  }

  Graph graph_;
  std::deque<TensorInfo> infos_;
  std::deque<std::string> texts_;
  std::deque<std::vector<double>> values_;
  std::deque<std::vector<HoneNodeOption>> options_;
  std::vector<HoneTensor> tensors_;
  std::vector<HoneNode> nodes_;
  HonePart part_{};
};

void raise_if(const char* message) {
  if (message != nullptr) fail("{}", message);
}

class PluginBackend final : public Backend {
 public:
  explicit PluginBackend(const HoneBackend& plugin) : plugin_(plugin) {}

  std::string describe() const override { return plugin_.description; }

  std::optional<Handover> handover() const override {
    return Handover{plugin_.handover_microseconds, plugin_.microseconds_per_megabyte};
  }

  std::optional<std::string> declines(const NodeView& node) const override {
    if (node.node().has_side_effects) return "plug-ins are not given nodes that keep state";
    const NodeId id = node.id();
    Graph alone = extract(node.graph(), {&id, 1}).graph;
    if (std::ranges::any_of(alone.tensors,
                            [](const Tensor& tensor) { return tensor.sparsity || is_blockwise(tensor); }))
      return "plug-ins are not given sparse or blockwise weights";
    const PlainPart plain(std::move(alone), 1, false);
    const char* reason = plugin_.declines(plain.get());
    return reason != nullptr ? std::optional<std::string>(reason) : std::nullopt;
  }

  std::vector<Step> compile(const Part& part) const override {
    Extract own = extract(part.graph, part.nodes);
    std::vector<bool> is_output(part.graph.tensors.size());
    for (const TensorId id : part.graph.outputs) is_output[id] = true;
    std::erase_if(own.graph.outputs, [&](TensorId id) { return !is_output[own.sources[id]]; });
    Step step{.nodes = {part.nodes.begin(), part.nodes.end()}, .kernel = "plug-in"};
    for (const TensorId id : own.graph.inputs) step.inputs.push_back(own.sources[id]);
    for (const TensorId id : own.graph.outputs) step.outputs.push_back(own.sources[id]);

    const auto plain = std::make_shared<const PlainPart>(std::move(own.graph), part.threads, part.may_round);
    void* handle = nullptr;
    raise_if(plugin_.prepare(plain->get(), &handle));
    const std::shared_ptr<void> prepared(handle, [plain, release = plugin_.release](void* done) { release(done); });
    step.run = [prepared, run = plugin_.run](const Operands& io, int /*task*/, std::byte* /*scratch*/) {
      raise_if(run(prepared.get(), io.inputs.data(), io.outputs.data()));
    };
    return {std::move(step)};
  }

 private:
  HoneBackend plugin_;
};

const HoneBackend& open_plugin(const std::filesystem::path& library) {
  const SharedLibrary loaded(library);
  require(loaded.failure().empty(), "{}", loaded.failure());
  return in_context([&] { return library.string(); },
                    [&]() -> const HoneBackend& {
                      const auto open = loaded.function<decltype(hone_backend_open)>("hone_backend_open");
                      require(open != nullptr, "it is no plug-in: it does not export hone_backend_open");
                      const HoneBackend* plugin = nullptr;
                      raise_if(open(&plugin));
                      require(plugin != nullptr, "hone_backend_open gave no backend");
                      require(plugin->version >= 1 && plugin->version <= HONE_BACKEND_VERSION,
                              "it is written for version {} of the interface, and this Hone has version {}",
                              plugin->version, static_cast<int>(HONE_BACKEND_VERSION));
                      require(plugin->description != nullptr && plugin->declines != nullptr &&
                                  plugin->prepare != nullptr && plugin->run != nullptr && plugin->release != nullptr,
                              "a member of its HoneBackend is NULL");
                      return *plugin;
                    });
}

}  // namespace

const Backend& plugin_backend(const std::filesystem::path& library) {
  static std::mutex mutex;
  // Never destroyed, since a static engine of the application may outlive it.
  static auto& loaded = *new std::map<std::filesystem::path, PluginBackend>;
  const std::filesystem::path path = std::filesystem::absolute(library);
  const std::scoped_lock lock(mutex);
  const auto found = loaded.find(path);
  return (found != loaded.end() ? found : loaded.try_emplace(path, open_plugin(path)).first)->second;
}

}  // namespace hone
