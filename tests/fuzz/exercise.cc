#include "exercise.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <new>

#include "backends/backends.h"
#include "base/platform/pages.h"
#include "edit_graph.h"
#include "formats/flat/flat.h"
#include "formats/model_file.h"
#include "graph/topology.h"
#include "ops/schema/registry.h"
#include "passes/engine/optimize.h"
#include "passes/lowering.h"
#include "quantize/quantize.h"
#include "tools/compare/trial.h"

namespace hone {

/// Takes the place of base/platform/pages.cc: AddressSanitizer sees the end of every buffer, and a size that depends on
/// data cannot make a run long.
std::shared_ptr<std::byte> allocate_pages(std::size_t size) {
  require(size <= 4 << 20, "out of memory: cannot allocate {} bytes", size);
  constexpr std::align_val_t kAlignment{kBufferAlignment};
  return {new (kAlignment) std::byte[size](), [](std::byte* start) { ::operator delete[](start, kAlignment); }};
}

}  // namespace hone

namespace hone::fuzz {
namespace {

constexpr std::int64_t kMostElements = 1 << 16;
constexpr std::int64_t kMostMultiplyAdds = 1 << 19;
constexpr tools::Seconds kLoopLimit{0.05};

template <class Test>
bool any_node(const Module& module, const Test& test) {
  return std::ranges::any_of(module.graphs, [&](const Graph& graph) {
    return std::ranges::any_of(execution_order(graph), [&](NodeId id) { return test(NodeView(graph, id)); });
  });
}

template <class Test>
bool any_tensor(const Module& module, const Test& test) {
  return std::ranges::any_of(module.graphs,
                             [&](const Graph& graph) { return std::ranges::any_of(graph.tensors, test); });
}

bool is_large(const Module& module) {
  const auto is_long = [](std::int32_t size) { return size > kMostElements; };
  return any_tensor(module,
                    [&](const Tensor& tensor) {
                      return tensor.elements() > kMostElements || std::ranges::any_of(tensor.shape, is_long);
                    }) ||
         any_node(module, [](const NodeView& node) { return multiply_adds(node) > kMostMultiplyAdds; });
}

/// Small numbers, which pass as sizes and indices, and now and then an odd one.
void fill(Value& input, Dice& dice) {
  const std::span<std::byte> bytes = input.bytes();
  const std::size_t width = std::max<std::size_t>(element_size(input.type()), 1);
  const int bound = dice.one_of({1, 2, 4});
  for (std::size_t offset = 0; offset < bytes.size(); offset += width) {
    if (input.type() == DataType::kFloat32) {
      *reinterpret_cast<float*>(&bytes[offset]) = static_cast<float>(dice.below(65) - 32) / 16;
    } else if (input.type() == DataType::kBool || width >= 4) {
      bytes[offset] = static_cast<std::byte>(dice.below(width == 1 ? 2 : bound));
    } else {
      std::ranges::generate(bytes.subspan(offset, width), [&] { return static_cast<std::byte>(dice.bits()); });
    }
  }
  while (input.type() != DataType::kBool && dice.one_in(3)) edit_element(input.type(), bytes, dice);
}

/// One size shrinks, in every input that has it.
Shapes smaller_shapes(const Graph& graph, Dice& dice) {
  Shapes shapes;
  for (const TensorId id : graph.inputs) shapes.push_back(graph.tensors[id].shape);
  if (shapes[0].empty()) return shapes;
  const std::int32_t before = shapes[0][dice.below(rank_of(shapes[0]))];
  const auto after = static_cast<std::int32_t>(dice.below(std::max(before, 1)));
  for (Shape& shape : shapes) std::ranges::replace(shape, before, after);
  return shapes;
}

/// The outputs of the last of a few runs, now and then at a new shape; nothing if any is refused.
std::optional<std::vector<Tensor>> run(const Module& module, const std::string& backend, Dice dice) try {
  const Session session = open_session(module, {.backend = backend, .on_warning = [](const std::string&) {}});
  ProgramOptions options;
  // In the arena, a kernel that overran a tensor would go unseen.
  for (const NodeId id : backend == "reference" ? execution_order(module.main()) : std::vector<NodeId>())
    std::ranges::copy(module.main().nodes[id].outputs, std::back_inserter(options.kept));
  Program program(session, options);
  const int runs = any_node(module, [](const NodeView& node) { return node.node().has_side_effects; }) ? 2 : 1;
  for (int count = 0; count < runs; ++count) {
    for (std::size_t position = 0; position < module.main().inputs.size(); ++position)
      fill(program.input(position), dice);
    tools::run_within(kLoopLimit, program, session);
  }
  if (const std::size_t inputs = module.main().inputs.size(); inputs > 0 && dice.one_in(4)) {
    program.reshape(smaller_shapes(module.main(), dice));
    for (std::size_t position = 0; position < inputs; ++position) fill(program.input(position), dice);
    tools::run_within(kLoopLimit, program, session);
  }
  std::vector<Tensor> outputs;
  for (std::size_t position = 0; position < module.main().outputs.size(); ++position) {
    const Value& output = program.output(position);
    outputs.push_back({.shape = output.shape(), .data = Bytes::copy_of(output.bytes())});
  }
  return outputs;
} catch (const Error&) {
  return std::nullopt;
}

bool run_on_both_backends(const Module& module, Dice& dice) {
  const auto reference = run(module, "reference", dice);
  const auto tuned = run(module, "cpu", dice);
  if (!reference || !tuned) return false;
  const bool is_exact = !any_tensor(module, [](const Tensor& tensor) { return tensor.type == DataType::kFloat32; }) &&
                        !any_node(module, [](const NodeView& node) { return node.op() == Op::MULTINOMIAL; });
  for (std::size_t position = 0; is_exact && position < tuned->size(); ++position) {
    const Tensor& a = (*reference)[position];
    const Tensor& b = (*tuned)[position];
    if (a.shape != b.shape || !std::ranges::equal(a.data.view(), b.data.view()))
      report_fault(
          fmt::format("the backends differ on a model that starts with {}", op_name(module.main().nodes.at(0))));
  }
  return true;
}

std::vector<PassChoice> draw_passes(Dice& dice) {
  std::vector<PassChoice> passes = dice.one_in(3) ? std::vector<PassChoice>() : default_passes();
  if (dice.one_in(2)) return passes;
  for (const OneOption& option : one_options()) {
    if (dice.one_in(4)) passes.insert(passes.end(), option.passes.begin(), option.passes.end());
  }
  return passes;
}

QuantizeOptions draw_scheme(Dice& dice) {
  using enum DataType;
  QuantizeOptions options =
      dice.one_in(4) ? one_quantize_defaults() : QuantizeOptions{.type = dice.one_of({kInt8, kInt8, kInt16, kFloat32})};
  if (options.type == kFloat32) options.weight_type = dice.one_of({kInt8, kInt4, kFloat16});
  if (dice.one_in(2)) options.ranges = RangeMethod::kMinMax;
  return options;
}

Module write_and_load(const Module& module, Format format) {
  show(module);
  const Bytes file = write_flat(lowered_for({format}, module), format);
  try {
    return load_module(file);
  } catch (const Error& error) {
    report_fault(fmt::format("a model that was written does not load: {}", error.what()));
  }
}

std::string describe_operand(const Graph& graph, TensorId id) {
  if (id == kNoTensor) return "none";
  const Tensor& tensor = graph.tensors[id];
  std::string text = fmt::format("{} {} {}", id, type_name(tensor.type), tensor.shape);
  if (!tensor.signature.empty()) text += fmt::format(" open {}", tensor.signature);
  if (tensor.is_variable) text += " variable";
  const auto first = [](const auto& values) {
    return std::vector(values.begin(), values.begin() + std::min<std::size_t>(values.size(), 8));
  };
  if (tensor.is_quantized())
    text +=
        fmt::format(" scales {} zeros {}", first(tensor.quantization.scales), first(tensor.quantization.zero_points));
  if (!tensor.is_constant()) return text;
  if (tensor.type == DataType::kFloat32) return text + fmt::format(" = {}", first(tensor.data.as<float>()));
  if (tensor.type != DataType::kInt32 && tensor.type != DataType::kInt64) return text + " constant";
  return text + fmt::format(" = {}", first(read_ints(tensor.type, tensor.data)));
}

}  // namespace

bool is_verbose() { return std::getenv("HONE_FUZZ_VERBOSE") != nullptr; }

void show(const Module& module) {
  if (!is_verbose()) return;
  for (const Graph& graph : module.graphs) {
    fmt::print(stderr, "graph from {} to {}\n", graph.inputs, graph.outputs);
    for (const Node& node : graph.nodes) {
      if (node.inputs.empty() && node.outputs.empty()) continue;
      fmt::print(stderr, "  {}", op_name(node));
      const Operator* declared = find_operator(node);
      for (const OptionField& field : declared != nullptr ? declared->options.fields : std::vector<OptionField>())
        std::visit([&](const auto& value) { fmt::print(stderr, " {}={}", field.name, value); },
                   field.value_in(node.options));
      for (const TensorId id : node.inputs) fmt::print(stderr, "\n    in  {}", describe_operand(graph, id));
      for (const TensorId id : node.outputs) fmt::print(stderr, "\n    out {}", describe_operand(graph, id));
      fmt::print(stderr, "\n");
    }
  }
}

void report_fault(std::string_view fault) {
  fmt::print(stderr, "FAULT: {}\n", fault);
  std::abort();
}

void exercise(const Module& module, Dice& dice) {
  if (is_large(module)) return;
  const bool runs = run_on_both_backends(module, dice);
  if (dice.one_in(2)) return;
  Module result = module;
  optimize(result, draw_passes(dice));
  // Calibration would not end if a loop did not.
  if (runs && dice.one_in(4) && !any_node(result, [](const NodeView& node) { return node.op() == Op::WHILE; }))
    result = quantize(result, samples_of_graphs(result, random_samples(result.main()), {}), draw_scheme(dice)).module;
  result = write_and_load(result, dice.one_of({Format::kTflite, Format::kCircle}));
  if (!is_large(result)) run(result, "cpu", dice);
}

}  // namespace hone::fuzz
