#include "delegate/partition.h"

#include <algorithm>
#include <set>

#include "base/parse_number.h"
#include "graph/extract.h"

namespace hone::delegate {
namespace {

/// The group's nodes, after all that make its constants.
std::vector<NodeId> with_constant_makers(const Graph& graph, const Claim& claim, std::span<const NodeId> group) {
  std::vector<NodeId> order;
  std::set<NodeId> placed;
  for (const NodeId root : group) {
    for (std::vector<NodeId> stack = {root}; !stack.empty();) {
      const NodeId id = stack.back();
      const std::size_t depth = stack.size();
      for (const TensorId input : graph.nodes[id].inputs) {
        const NodeId maker = input == kNoTensor ? kNoNode : claim.constant_makers[input];
        if (maker != kNoNode && !placed.contains(maker)) stack.push_back(maker);
      }
      if (stack.size() > depth) continue;
      stack.pop_back();
      if (placed.insert(id).second) order.push_back(id);
    }
  }
  return order;
}

}  // namespace

Partition::Partition(const SourceGraph& source, const Claim& claim, const litert::NodeGroup& group, Session session)
    : session_(std::move(session)),
      is_whole_graph_(view(group.nodes).size() == source.order.size()),
      nodes_(with_constant_makers(source.graph, claim, view(group.nodes))) {
  Extract part = extract(source.graph, nodes_);
  for (const TensorId id : part.graph.inputs) inputs_.push_back(part.sources[id]);

  std::vector<TensorId> handed_on = copy(group.outputs);
  std::ranges::sort(handed_on);
  std::erase_if(part.graph.outputs, [&](TensorId own) {
    const TensorId id = part.sources[own];
    return !std::ranges::binary_search(handed_on, id) ||
           (claim.constant_makers[id] != kNoNode && !claim.is_read_by_litert[id]);
  });
  for (const TensorId id : part.graph.outputs) outputs_.push_back(part.sources[id]);

  std::vector<Original> originals;
  for (const NodeId id : view(group.nodes)) originals.push_back(*source.graph.nodes[id].annotations.find<Original>());
  fallback_ = std::make_unique<Fallback>(std::move(originals), std::move(handed_on));

  session_.module = std::make_shared<const Module>(Module{.graphs = {std::move(part.graph)}});
  session_.weights = std::make_shared<WeightCache>();
  session_.compiled = make_compiled_model();
  session_.memory = std::make_shared<Memory>();
}

bool Partition::fits_inputs(const litert::Context& context) const {
  return std::ranges::equal(inputs_, input_shapes_, [&](TensorId id, const Shape& shape) {
    return std::ranges::equal(view(context.tensors[id].shape), shape);
  });
}

void Partition::prepare(litert::Context& context) {
  restore_empty_outputs(context);
  try {
    if (!program_ || !fits_inputs(context)) compile(context);
  } catch (const Error& error) {
    fall_back(context, error);
    return;
  }
  size_outputs(context);
}

void Partition::compile(litert::Context& context) {
  input_shapes_.clear();
  for (const TensorId id : inputs_) input_shapes_.push_back(copy(context.tensors[id].shape));
  if (program_) {
    program_->reshape(input_shapes_);
  } else {
    program_ =
        std::make_unique<Program>(session_, ProgramOptions{.input_shapes = input_shapes_, .is_part = !is_whole_graph_});
  }
  varies_ = program_->varies();
}

void Partition::size_outputs(litert::Context& context) {
  for (std::size_t position = 0; position < outputs_.size(); ++position) {
    litert::Tensor& tensor = context.tensors[outputs_[position]];
    // LiteRT would take a constant of its own kernels to be filled already.
    if (varies_ || tensor.allocation == litert::Allocation::kHeapConstant) litert::move_to_heap(tensor);
    if (!varies_) litert::resize(context, outputs_[position], program_->output(position).shape());
  }
}

void Partition::run(litert::Context& context) {
  restore_empty_outputs(context);
  compute(context);
  hide_empty_outputs(context);
}

/// LiteRT allocates even for an empty tensor on the heap, and its Python interface refuses to read such a tensor.
void Partition::hide_empty_outputs(litert::Context& context) {
  for (const TensorId id : outputs_) {
    litert::Tensor& tensor = context.tensors[id];
    if (tensor.allocation == litert::Allocation::kHeap && tensor.byte_size == 0 && tensor.data != nullptr)
      hidden_.emplace_back(id, std::exchange(tensor.data, nullptr));
  }
}

void Partition::restore_empty_outputs(litert::Context& context) noexcept {
  for (const auto& [id, memory] : hidden_) {
    litert::Tensor& tensor = context.tensors[id];
    if (tensor.allocation == litert::Allocation::kHeap && tensor.byte_size == 0 && tensor.data == nullptr)
      tensor.data = memory;
  }
  hidden_.clear();
}

void Partition::compute(litert::Context& context) {
  if (!fits_inputs(context)) {
    // LiteRT has not asked to prepare for these shapes, so its arena has no room for their results.
    for (const TensorId id : outputs_) litert::move_to_heap(context.tensors[id]);
    prepare(context);
  }
  if (program_) {
    try {
      run_program(context);
      return;
    } catch (const Error& error) {
      // A program whose sizes vary is still prepared while it runs. It can start again unless it has changed state.
      if (!varies_ || std::ranges::any_of(program_->graph().tensors, &Tensor::is_variable))
        fail("{}", with_litert_numbers(error.what()));
      fall_back(context, error);
    }
  }
  try_fallback(context, &Fallback::run);
  if (!std::exchange(has_warned_, true)) session_.backends.warn(failure_ + "; LiteRT's kernels run its partition");
}

void Partition::run_program(litert::Context& context) {
  const Graph& graph = program_->graph();
  const auto bind = [&](Value& value, TensorId id) {
    const litert::Tensor& tensor = context.tensors[id];
    if (value.bytes().empty()) return;
    require(tensor.data != nullptr && tensor.byte_size >= value.bytes().size(), "LiteRT has no memory for tensor {}",
            id);
    value.bind(tensor.data);
  };
  const auto is_written_in_place = [&](std::size_t position) {
    const Tensor& tensor = graph.tensors[graph.outputs[position]];
    return !tensor.is_constant() && program_->output(position).is_fixed();
  };
  // LiteRT may free a tensor on the heap between runs.
  const auto provide = [&](std::size_t position) {
    if (context.tensors[outputs_[position]].allocation == litert::Allocation::kHeap)
      litert::resize(context, outputs_[position], program_->output(position).shape());
  };

  for (std::size_t position = 0; position < inputs_.size(); ++position)
    bind(program_->input(position), inputs_[position]);
  for (std::size_t position = 0; position < outputs_.size(); ++position) {
    if (!is_written_in_place(position)) continue;
    provide(position);
    bind(*program_->find(graph.outputs[position]), outputs_[position]);
  }
  program_->run();
  for (std::size_t position = 0; position < outputs_.size(); ++position) {
    if (is_written_in_place(position)) continue;
    provide(position);
    std::ranges::copy(program_->output(position).bytes(), context.tensors[outputs_[position]].data);
  }
}

void Partition::fall_back(litert::Context& context, const Error& error) {
  program_.reset();
  failure_ = with_litert_numbers(error.what());
  try_fallback(context, &Fallback::prepare);
}

void Partition::try_fallback(litert::Context& context, void (Fallback::*step)(litert::Context&)) {
  try {
    (*fallback_.*step)(context);
  } catch (const Error& error) {
    // The inputs are at fault, so the next ones go to Hone again.
    input_shapes_.clear();
    fail("{}: {}", failure_, error.what());
  }
}

/// A program counts only its own nodes.
std::string Partition::with_litert_numbers(std::string message) const {
  constexpr std::string_view kStart = "node ";
  if (!message.starts_with(kStart)) return message;
  std::string_view rest = std::string_view(message).substr(kStart.size());
  const std::size_t own = take_number<std::size_t>(rest).value_or(nodes_.size());
  return own < nodes_.size() ? fmt::format("{}{}{}", kStart, nodes_[own], rest) : message;
}

}  // namespace hone::delegate
