// One sweep gives each tensor that it can a twin: an integer tensor with the same real values, or with those that they
// are about to be rounded to. A QUANTIZE then reads the twin, and the float nodes before it are left dead.

#include "import/integer_operators.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "graph/range.h"
#include "graph/topology.h"
#include "ops/reference/activation.h"
#include "ops/reference/matrix_product.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"
#include "passes/builder/arithmetic.h"
#include "passes/builder/movement.h"

namespace hone {
namespace {

using namespace build;
using Kind = QuantizationRule::Kind;

constexpr DataType kFloat32 = DataType::kFloat32;
constexpr DataType kInt8 = DataType::kInt8;
constexpr DataType kUInt8 = DataType::kUInt8;

bool is_symmetric_in_int8(const Tensor& tensor) {
  return is_symmetric(change_type(tensor.quantization, tensor.type, kInt8));
}

bool is_relu(Op op) { return activation_of(op) != Activation::kNone; }

/// Whether it gives the same whether its input is rounded before it or its output after.
bool commutes_with_rounding(const NodeView& node) {
  if (has_trait(node, kAverages)) return false;
  return is_relu(node.op()) || find_operator(node.node())->quantization.kind == Kind::kPreserved;
}

/// A CAST to the same type only gives its output a quantisation. If that of a constant or an input is all that is
/// missing, with only moves in between, then they all get it.
void remove_relabelling(Graph& graph) {
  const std::vector<NodeId> order = execution_order(graph);
  const Uses uses(graph, order);
  for (const NodeId id : order) {
    const NodeView node(graph, id);
    if (node.op() != Op::CAST || node.input(0).type != node.output().type || node.input(0).is_quantized()) continue;
    std::vector<TensorId> chain = {node.input_id(0)};
    while (uses.producer(chain.back()) != kNoNode && uses.sole_consumer(chain.back())) {
      const NodeView move(graph, uses.producer(chain.back()));
      const bool only_moves = move.op() == Op::GATHER || move.op() == Op::TRANSPOSE || move.op() == Op::STRIDED_SLICE;
      if (!only_moves && !has_trait(move, kReshape)) break;
      chain.push_back(move.input_id(0));
    }
    if (uses.producer(chain.back()) != kNoNode || !uses.sole_consumer(chain.back())) continue;
    for (const TensorId link : chain) graph.tensors[link].quantization = node.output().quantization;
    graph.nodes[id] = {.op = Op::QUANTIZE, .inputs = node.node().inputs, .outputs = node.node().outputs};
  }
}

class IntegerForms {
 public:
  explicit IntegerForms(Emitter& out)
      : graph_(out.graph()), order_(execution_order(graph_)), uses_(graph_, order_), out_(out) {}

  void run() {
    choose_type();
    find_wanted_steps();
    for (const NodeId id : order_) {
      const NodeView node(graph_, id);
      if (node.node().has_side_effects) continue;
      out_.set_label(node.output().name + "/integer");
      node.blame([&] { visit(node); });
    }
  }

 private:
  /// TFLite's INT8 weights are symmetric, and its UINT8 ones have one scale.
  void choose_type() {
    int votes = 0;
    for (const NodeId id : order_) {
      const NodeView node(graph_, id);
      if (node.op() != Op::DEQUANTIZE || !node.input(0).is_constant() || node.input(0).shape.size() < 2) continue;
      if (node.input(0).quantization.scales.size() > 1) --votes;
      if (node.input(0).quantization.scales.size() == 1 && !is_symmetric_in_int8(node.input(0))) ++votes;
    }
    type_ = votes > 0 ? kUInt8 : kInt8;
  }

  /// For each float tensor that is only ever rounded, and to one grid: that grid.
  void find_wanted_steps() {
    for (const NodeId id : backwards(order_)) {
      for (const TensorId output : graph_.nodes[id].outputs) {
        std::vector<const Quantization*> grids;
        for (const NodeId reader : uses_.consumers(output)) grids.push_back(wanted_by({graph_, reader}));
        const auto agrees = [&](const Quantization* grid) { return grid != nullptr && *grid == *grids[0]; };
        if (!grids.empty() && !uses_.is_graph_output(output) && std::ranges::all_of(grids, agrees))
          wanted_[output] = *grids[0];
      }
      const NodeView node(graph_, id);
      if (node.op() == Op::QUANTIZE)
        wanted_[node.output_id()] = change_type(node.output().quantization, node.output().type, type_);
    }
  }

  const Quantization* wanted_by(const NodeView& reader) const {
    if (reader.output_count() != 1 || (reader.op() != Op::QUANTIZE && !commutes_with_rounding(reader))) return nullptr;
    const auto found = wanted_.find(reader.output_id());
    return found == wanted_.end() ? nullptr : &found->second;
  }

  Term requantize(const Term& x, DataType type, const Quantization& quantization) {
    if (x.type() == type && x.tensor().quantization == quantization) return x;
    return out_.emit({.op = Op::QUANTIZE}, {x}, {{type, {}, quantization}})[0];
  }

  Term retype(const Term& x, DataType type) {
    const Quantization quantization = change_type(x.tensor().quantization, x.type(), type);
    if (!x.is_constant() || x.type() == type) return requantize(x, type, quantization);
    Tensor tensor = x.tensor();
    std::vector<std::byte> bytes(tensor.data.size());
    std::ranges::transform(tensor.data.view(), bytes.begin(), [](std::byte byte) { return byte ^ std::byte{0x80}; });
    tensor.type = type;
    tensor.quantization = quantization;
    tensor.data = Bytes(std::move(bytes));
    return out_.constant(std::move(tensor));
  }

  /// Absent if there is none.
  Term twin(TensorId id) {
    const auto found = twins_.find(id);
    if (found != twins_.end()) return found->second;
    const Tensor& tensor = graph_.tensors[id];
    return is_8_bit(tensor.type) && tensor.is_quantized() ? twins_[id] = retype(out_.term(id), type_) : Term();
  }

  void replace(const NodeView& node, Op op, const Terms& inputs) {
    std::vector<TensorId> ids;
    for (const Term& input : inputs) ids.push_back(out_.place(input));
    graph_.nodes[node.id()].op = op;
    graph_.nodes[node.id()].inputs = std::move(ids);
  }

  void visit(const NodeView& node) {
    if (node.op() == Op::DEQUANTIZE) {
      twins_[node.output_id()] = twin(node.input_id(0));
      if (node.node().annotations.find<QuantizesInputWhenRun>() != nullptr) dynamic_.insert(node.output_id());
    } else if (node.op() == Op::QUANTIZE) {
      visit_quantize(node);
    } else if (node.op() == Op::BATCH_MATMUL && twin(node.input_id(1)) && twin(node.input_id(1)).is_constant() &&
               node.input(1).shape.size() == 2) {
      visit_layer(node, as_fully_connected(node));
    } else if (const std::optional<LinearLayout>& layout = find_operator(node.node())->linear) {
      visit_layer(node, {node.node(), *layout, twin(node.input_id(layout->weights))});
    } else {
      visit_other(node);
    }
  }

  void visit_quantize(const NodeView& node) {
    const Quantization grid = wanted_.at(node.output_id());
    Term source = twin(node.input_id(0));
    if (!source || source.tensor().quantization.scales.size() != 1) {
      // ONNX rounds halves to even, and QUANTIZE away from zero.
      source = unary(Op::ROUND, out_.term(node.input_id(0)) / grid.scales[0]) * grid.scales[0];
    }
    twins_[node.output_id()] = requantize(source, type_, grid);
    replace(node, Op::QUANTIZE, {twins_[node.output_id()]});
  }

  struct Layer {
    Node node;
    LinearLayout layout;
    Term weights;
  };

  Layer as_fully_connected(const NodeView& product) {
    const Term weights = twin(product.input_id(1));
    Quantization quantization = weights.tensor().quantization;
    if (quantization.scales.size() > 1) quantization.axis = 1 - quantization.axis;
    const Term turned = relabel(transpose(relabel(weights, {}), {1, 0}), quantization);
    Node node{.op = Op::FULLY_CONNECTED, .inputs = product.node().inputs, .outputs = product.node().outputs};
    node.options.set(opt::keep_num_dims, product.input(0).shape.size() != 2);
    return {node, {}, turned};
  }

  /// In steps of the sums. Absent if one does not fit.
  Term integer_bias(const Term& bias, double input_scale, const Tensor& weights, std::int32_t channels) {
    const std::vector<float> reals = bias ? bias.floats() : std::vector<float>(channels);
    Quantization quantization;
    for (const float scale : weights.quantization.scales)
      quantization.scales.push_back(static_cast<float>(input_scale * scale));
    quantization.zero_points.resize(quantization.scales.size());
    std::vector<std::int32_t> steps;
    for (std::size_t channel = 0; channel < reals.size(); ++channel) {
      const double step =
          std::round(double{reals[channel]} / quantization.scales[channel % quantization.scales.size()]);
      if (!(std::abs(step) < 1 << 30)) return {};
      steps.push_back(static_cast<std::int32_t>(step));
    }
    return relabel(out_.constant({channels}, steps), quantization);
  }

  void visit_layer(const NodeView& original, Layer layer) {
    auto& [node, layout, weights] = layer;
    if (!weights || !weights.is_constant()) return;
    const bool is_dynamic = dynamic_.contains(node.inputs[layout.weights]);
    const Tensor stored = weights.tensor();
    const bool has_one_scale = stored.quantization.scales.size() == 1;
    const bool fits_int8 =
        is_symmetric_in_int8(stored) && (has_one_scale || stored.quantization.axis == layout.channel_axis);
    Terms inputs;
    for (const TensorId id : node.inputs) inputs.push_back(out_.term(id));
    inputs.resize(layout.bias + 1);

    const Term data = twin(node.inputs[layout.data]);
    const auto grid = wanted_.find(node.outputs[0]);
    const bool has_constant_bias = !inputs[layout.bias] || inputs[layout.bias].is_constant();
    if (data && !data.is_constant() && grid != wanted_.end() && has_constant_bias &&
        (type_ == kInt8 ? fits_int8 : has_one_scale)) {
      if (const Term bias =
              integer_bias(inputs[layout.bias], data.tensor().scale(), stored, weights.size(layout.channel_axis))) {
        inputs[layout.data] = data;
        inputs[layout.weights] = weights;
        inputs[layout.bias] = bias;
        twins_[node.outputs[0]] = emit_like(node, inputs, grid->second)[0];
        return;
      }
    }
    if (is_dynamic && fits_int8) {
      // Only if its channels' scales differ does LiteRT's convolution take the input's range as it is, not
      // symmetrically.
      Quantization scales = change_type(stored.quantization, stored.type, kInt8);
      scales.scales.resize(weights.size(layout.channel_axis), scales.scales[0]);
      if (scales.scales.front() == scales.scales.back())
        scales.scales.back() = std::nextafter(scales.scales.back(), 0.0F);
      scales.zero_points.resize(scales.scales.size());
      scales.axis = layout.channel_axis;
      inputs[layout.weights] = relabel(retype(weights, kInt8), scales);
      if (node.op == Op::FULLY_CONNECTED) return make_dynamic_product(original, inputs);
    } else {
      inputs[layout.weights] = out_.apply(Op::DEQUANTIZE, {weights}, {}, kFloat32);
    }
    graph_.nodes[original.id()].options = node.options;
    replace(original, node.op, inputs);
  }

  /// The input is meant to have one range. FULLY_CONNECTED finds one for each row, and CONV_2D one for each image.
  void make_dynamic_product(NodeView node, const Terms& inputs) {
    const Term& x = inputs[0];
    const std::int32_t units = inputs[1].size(0);
    Term bias = inputs[2];
    if (const std::optional<NodeId> reader = uses_.sole_consumer(node.output_id()); reader && !bias) {
      const NodeView sum(graph_, *reader);
      const Term other =
          sum.op() == Op::ADD ? out_.term(sum.input_id(sum.input_id(0) == node.output_id() ? 1 : 0)) : Term();
      if (other && other.is_constant() && other.shape() == Shape{units}) {
        bias = other;
        node = sum;
      }
    }
    if (!bias) bias = out_.constant({units}, std::vector<float>(units));
    graph_.nodes[node.id()].options = {};
    if (element_count(x.shape(), 0, x.rank() - 1) == 1) {
      graph_.nodes[node.id()].options.set(opt::asymmetric_inputs, true).set(opt::keep_num_dims, true);
      return replace(node, Op::FULLY_CONNECTED, {x, inputs[1], bias});
    }
    const std::int32_t depth = inputs[1].size(1);
    const Quantization scales = inputs[1].tensor().quantization;
    const Term filter = relabel(reshape(relabel(inputs[1], {}), Shape{units, 1, 1, depth}), scales);
    // A stride along the single column changes nothing, but keeps XNNPACK from making it fully connected again.
    const Options options = Options().set(opt::padding, Padding::kValid).set(opt::stride_h, 1).set(opt::stride_w, 2);
    const Term product = out_.apply(Op::CONV_2D, {reshape(x, Shape{1, -1, 1, depth}), filter, bias}, options);
    replace(node, Op::RESHAPE, {product, concat({shape_vector(x, 0, x.rank() - 1), out_.ints({units})}, 0)});
  }

  Terms emit_like(const Node& node, const Terms& inputs, const Quantization& quantization) {
    std::vector<Result> results;
    results.reserve(node.outputs.size());
    for (const TensorId id : node.outputs) results.push_back({type_, out_.term(id).sizes(), quantization});
    return out_.emit({.op = node.op, .options = node.options}, inputs, results);
  }

  /// Weights keep their scales through the moves that give them TFLite's layout.
  void move_weights(const NodeView& node, const Term& weights) {
    Quantization quantization = weights.tensor().quantization;
    const Shape before = weights.shape();
    const Shape after = node.output().shape;
    Term moved;
    if (node.op() == Op::TRANSPOSE) {
      const Ints order = node.constant_ints(1);
      moved = transpose(relabel(weights, {}), order);
      quantization.axis = static_cast<std::int32_t>(std::ranges::find(order, quantization.axis) - order.begin());
    } else if (has_trait(node, kReshape) && node.output().signature.empty()) {
      int axis = 0;
      while (axis < rank_of(after) && (after[axis] != before[quantization.axis] ||
                                       element_count(after, 0, axis) != element_count(before, 0, quantization.axis)))
        ++axis;
      if (axis < rank_of(after)) moved = reshape(relabel(weights, {}), after);
      quantization.axis = axis;
    }
    if (moved) twins_[node.output_id()] = relabel(moved, quantization);
  }

  /// The output's grid, if an integer form of the node is to be made.
  std::optional<Quantization> output_grid(const NodeView& node, const Quantization& input) const {
    const auto found = wanted_.find(node.output_id());
    std::optional<Quantization> wanted = found == wanted_.end() ? std::nullopt : std::optional(found->second);
    const QuantizationRule& rule = find_operator(node.node())->quantization;
    if (node.op() == Op::CONCATENATION) return wanted ? wanted : input;
    if (commutes_with_rounding(node)) return input;
    if (!wanted || rule.kind == Kind::kFloatOnly) return std::nullopt;
    if (rule.kind == Kind::kFree) return wanted;
    // Rounding twice stays within a step unless the first step is much the larger.
    const Quantization own =
        rule.kind == Kind::kFixed ? change_type({{rule.scale}, {rule.zero_point}}, kInt8, type_) : input;
    return own.scales[0] <= 1.5F * wanted->scales[0] ? std::optional(own) : std::nullopt;
  }

  void visit_other(const NodeView& node) {
    const DataType outer = node.output().type;
    if (outer != kFloat32 && !(is_8_bit(outer) && commutes_with_rounding(node))) return;
    Terms inputs;
    std::vector<int> data;
    for (const TensorId id : std::vector(node.node().inputs)) {
      if (id != kNoTensor && graph_.tensors[id].type == outer) data.push_back(static_cast<int>(inputs.size()));
      inputs.push_back(out_.term(id));
    }
    const Term first = data.empty() ? Term() : twin(node.input_id(data[0]));
    if (!first) return;
    if (dynamic_.contains(node.input_id(data[0]))) dynamic_.insert(node.output_id());
    if (first.tensor().quantization.scales.size() > 1) return move_weights(node, first);
    const std::optional<Quantization> grid = output_grid(node, first.tensor().quantization);
    if (!grid || !take_twins(node, data, *grid, inputs) || !has_integer_form(node, inputs)) return;
    const Terms results = emit_like(node.node(), inputs, *grid);
    for (int index = 0; index < node.output_count(); ++index) twins_[node.output_id(index)] = results[index];
    // Only the rows that are looked up need be widened.
    if (node.op() == Op::GATHER && outer == kFloat32 && first.is_constant()) {
      graph_.nodes[node.id()].options = {};
      replace(node, Op::DEQUANTIZE, results);
    }
  }

  bool take_twins(const NodeView& node, const std::vector<int>& data, const Quantization& grid, Terms& inputs) {
    const bool shares_grid = find_operator(node.node())->quantization.kind == Kind::kPreserved;
    // Unless the result is rounded anyway, only what is exact will do.
    const bool may_round = wanted_.contains(node.output_id()) && wanted_.at(node.output_id()) == grid;
    for (const int index : data) {
      Term integers = twin(node.input_id(index));
      const bool is_filler = node.op() == Op::PADV2 && inputs[index].is_constant() && inputs[index].type() == kFloat32;
      if (!integers && is_filler && (may_round || is_for_max_pool(node)))
        integers = requantize(inputs[index], type_, grid);
      if (!integers || integers.tensor().quantization.scales.size() != 1) return false;
      if (shares_grid && integers.tensor().quantization != grid && !may_round) return false;
      inputs[index] = shares_grid ? requantize(integers, type_, grid) : integers;
    }
    // A ReLU6's bound need not lie on the grid.
    return !is_relu(node.op()) || node.op() == Op::RELU || may_round;
  }

  bool is_for_max_pool(const NodeView& pad) const {
    const std::optional<NodeId> reader = uses_.sole_consumer(pad.output_id());
    return reader && graph_.nodes[*reader].op == Op::MAX_POOL_2D &&
           pad.input(2).data.as<float>()[0] == std::numeric_limits<float>::lowest();
  }

  bool has_integer_form(const NodeView& node, const Terms& inputs) const {
    Graph alone;
    Node copy{.op = node.op(), .custom_name = node.node().custom_name};
    for (const Term& input : inputs) copy.inputs.push_back(input ? alone.add(Tensor{.type = input.type()}) : kNoTensor);
    copy.outputs = {alone.add(Tensor{.type = type_})};
    return find_variant({alone, alone.add(std::move(copy))}) != nullptr;
  }

  Graph& graph_;
  std::vector<NodeId> order_;
  Uses uses_;
  Emitter& out_;
  /// Of every twin.
  DataType type_ = kInt8;
  std::map<TensorId, Quantization> wanted_;
  std::map<TensorId, Term> twins_;
  /// The weights of layers that quantise their input during the run.
  std::set<TensorId> dynamic_;
};

}  // namespace

void make_integer_operators(Emitter& emitter) {
  Graph& graph = emitter.graph();
  if (std::ranges::none_of(graph.tensors, &Tensor::is_quantized)) return;
  remove_relabelling(graph);
  IntegerForms(emitter).run();
}

}  // namespace hone
