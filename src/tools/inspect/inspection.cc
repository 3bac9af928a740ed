#include "tools/inspect/inspection.h"

#include <set>

#include "backends/cpu/cpu_backend.h"
#include "base/platform/file.h"
#include "formats/flat/flat.h"
#include "graph/topology.h"
#include "ops/schema/infer_shapes.h"
#include "ops/schema/registry.h"
#include "passes/lowering.h"
#include "runtime/program.h"
#include "tools/package/package.h"
#include "tools/text/console.h"

namespace hone::tools {
namespace {

std::int64_t count_multiply_adds(const Module& module) {
  const Graph& graph = module.main();
  std::int64_t count = 0;
  for (const NodeId id : execution_order(graph)) {
    const Node& node = graph.nodes[id];
    if (find_operator(node) == nullptr) fail("operator {} is not supported", operator_title(node));
    count += multiply_adds({graph, id});
  }
  return count;
}

std::int64_t plan_arena(const Module& module) {
  return static_cast<std::int64_t>(Program(Session::of(module, cpu_backend())).arena_bytes());
}

Figure work_out(Module module, std::int64_t (*compute)(const Module&)) {
  try {
    infer_shapes(module);
    return {.value = compute(module)};
  } catch (const Error& error) {
    return {.why_unknown = error.what()};
  }
}

Inspection of_file(const std::filesystem::path& path, const Bytes& file) {
  return {.module = in_context([&] { return path.string(); }, [&] { return read_flat(file); }),
          .format = identify_flat(file).value(),
          .file_bytes = file.size()};
}

/// For what no such file holds, such as GGML's blocks.
Inspection as_imported(const std::filesystem::path& path, Module module) {
  std::uint32_t buffer = 0;
  for (Graph& graph : module.graphs) {
    for (Tensor& tensor : graph.tensors) tensor.annotations.set(FileBuffer{++buffer});
  }
  const bool is_file = std::filesystem::is_regular_file(path);
  return {.module = std::move(module),
          .file_bytes = is_file ? static_cast<std::size_t>(std::filesystem::file_size(path)) : 0};
}

/// The model as a TFLite or Circle file has it.
Inspection as_flat_file(const std::filesystem::path& path, const ImportOptions& options, const std::string& target) {
  const bool is_unchanged = target.empty() && !options.narrows_doubles && options.input_shapes.empty() &&
                            options.inputs.empty() && options.outputs.empty();
  std::error_code ignored;
  Bytes file;
  Format usual = Format::kTflite;
  std::vector<std::string> warnings;
  if (is_package(path)) {
    const Package package = read_package(path);
    file = package.file;
    usual = Format::kCircle;
    warnings = package.model.warnings;
  } else if (!std::filesystem::is_directory(path, ignored)) {
    file = map_file(path);
  }
  if (identify_flat(file) && is_unchanged) {
    print_warnings(warnings);
    return of_file(path, file);
  }
  const Format written = identify_flat(file).value_or(usual);
  const Module imported = with_warnings(open_path(path, options));
  Module module;
  try {
    module = lowered_for({written, target}, imported, &(warnings = {}));
  } catch (const Error& error) {
    if (!target.empty()) throw;
    print_warning(fmt::format("it is shown as Hone runs it, since no file can hold it: {}", error.what()));
    return as_imported(path, imported);
  }
  print_warnings(warnings);
  if (written == Format::kTflite && std::ranges::any_of(module.main().tensors, is_ggml, &Tensor::type))
    return as_imported(path, module);
  return of_file(path, in_module(module, [&] { return write_flat(module, written); }));
}

}  // namespace

std::string operator_title(const Node& node) {
  return node.op == Op::CUSTOM ? fmt::format("CUSTOM({})", node.custom_name) : op_name(node.op);
}

std::uint32_t buffer_of(const Tensor& tensor) {
  // The dense form of a sparse constant is the reader's own. Buffer 0 is that of any tensor without data.
  const auto* buffer = tensor.annotations.find<FileBuffer>();
  return buffer != nullptr ? buffer->index : 0;
}

Inspection inspect(const std::filesystem::path& path, const ImportOptions& options, const std::string& target) {
  Inspection result = as_flat_file(path, options, target);
  std::set<std::uint32_t> buffers;
  for (const Graph& graph : result.module.graphs) {
    result.operators += graph.nodes.size();
    for (const Node& node : graph.nodes) ++result.operator_counts[operator_title(node)];
    for (const Tensor& tensor : graph.tensors) {
      if (buffers.insert(buffer_of(tensor)).second) result.weight_bytes += tensor.data.size();
    }
  }
  result.multiply_adds = work_out(result.module, count_multiply_adds);
  result.arena_bytes = work_out(result.module, plan_arena);
  return result;
}

}  // namespace hone::tools
