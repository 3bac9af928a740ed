#include "cpu/drawn_graph.h"

#include <array>
#include <numeric>

#include "graph/validate.h"
#include "ops/schema/infer_shapes.h"

namespace hone {

int DrawnGraph::size() {
  constexpr std::array kEdges = {7, 8, 15, 16, 17, 21, 32, 33, 64, 70};
  return one_in(3) ? kEdges[between(0, kEdges.size() - 1)] : between(1, 6);
}

Shape DrawnGraph::shape(int rank) {
  constexpr int kMostElements = 20'000;
  Shape shape(rank);
  do {
    for (std::int32_t& axis : shape) axis = size();
  } while (std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies()) > kMostElements);
  return shape;
}

std::vector<std::int32_t> DrawnGraph::permutation(int rank) {
  std::vector<std::int32_t> axes;
  for (int axis = 0; axis < rank; ++axis) axes.insert(axes.begin() + between(0, axis), axis);
  return axes;
}

Tensor DrawnGraph::form(const Shape& shape) {
  Tensor tensor{.type = type_, .shape = shape};
  if (is_8_bit(type_)) {
    const IntegerRange range = integer_range(type_);
    tensor.quantization = {{static_cast<float>(between(1, 200)) / 1024}, {between(range.lowest, range.highest)}};
  }
  return tensor;
}

TensorId DrawnGraph::constant(Tensor tensor) {
  tensor.data = Bytes(random_.random_bytes(tensor));
  return graph.add(std::move(tensor));
}

TensorId DrawnGraph::op(Op code, std::vector<TensorId> inputs, Options options, const std::optional<Tensor>& output) {
  const Tensor& first = graph.tensors[inputs[0]];
  graph.outputs = {graph.add(output.value_or(Tensor{.type = first.type, .quantization = first.quantization}))};
  graph.add(Node{.op = code, .inputs = std::move(inputs), .outputs = graph.outputs, .options = std::move(options)});
  infer_shapes(graph);
  return graph.outputs[0];
}

std::vector<std::vector<std::byte>> DrawnGraph::random_inputs() {
  std::vector<std::vector<std::byte>> inputs;
  inputs.reserve(graph.inputs.size());
  for (const TensorId id : graph.inputs) inputs.push_back(random_.random_bytes(graph.tensors[id]));
  return inputs;
}

void DrawnCases::check(const std::string& kernel, Runs runs, const std::vector<DataType>& types,
                       const std::function<std::vector<TensorId>(DrawnGraph&)>& draw) const {
  for (const DataType type : types) {
    int hits = 0;
    for (int seed = 0; seed < cases && !testing::Test::HasFailure(); ++seed) {
      SCOPED_TRACE(fmt::format("{}, seed {}", type_name(type), seed));
      DrawnGraph drawn(type, seed);
      const std::vector<TensorId> outputs = draw(drawn);
      drawn.graph.outputs = outputs;
      Module module{.graphs = {drawn.graph}};
      validate(module);
      infer_shapes(module);
      const std::set<std::string> used = compare(module, drawn.random_inputs());
      if (runs == Runs::kAlways) {
        EXPECT_THAT(used, testing::Contains(kernel));
      }
      hits += used.contains(kernel) ? 1 : 0;
    }
    EXPECT_GT(hits, 0) << kernel << " never ran on " << type_name(type);
  }
}

}  // namespace hone
