// The plain LSTM that Keras writes: four gates with tanh, on floats, with float or INT8 weights. Each product is a
// fully connected layer. Those of the input take all steps at once, so only the recurrent weights are fetched for each.

#include "ops/recurrent/lstm.h"

#include <algorithm>
#include <limits>

#include "backends/cpu/conv/linear_layers.h"
#include "backends/cpu/layers/layers.h"
#include "backends/cpu/packing/dynamic_range_weights.h"
#include "ops/reference/matrix_product.h"

namespace hone::cpu {
namespace {

constexpr LstmOperands kAt;

bool is_plain(const NodeView& node) {
  if (node.input_count() <= kAt.cell_state() || node.output().type != DataType::kFloat32 ||
      node.option(opt::inner_activation) != Activation::kTanh || node.has_input(kAt.projection())) {
    return false;
  }
  const auto is_matrix = [&](int input) {
    if (!node.has_input(input)) return false;
    const Tensor& weights = node.input(input);
    return is_packable(weights) && rank_of(weights.shape) == 2 && weights.shape[1] > 0 &&
           weights.shape[1] <= DynamicRangeWeights::kMaxDepth &&
           (weights.type == DataType::kFloat32 || weights.type == DataType::kInt8);
  };
  for (int gate = 0; gate < kLstmGates; ++gate) {
    if (!is_matrix(kAt.weights(gate)) || !is_matrix(kAt.recurrent(gate)) || !is_packable(node.input(kAt.bias(gate))) ||
        node.has_input(kAt.peephole(gate)) || node.has_input(kAt.norm(gate))) {
      return false;
    }
  }
  return true;
}

Layer product_layer(const NodeView& node, int rows, int weights, int bias, Toolkit toolkit) {
  const Shape& shape = node.input(weights).shape;
  Graph alone;
  Node product{.op = Op::FULLY_CONNECTED, .annotations = node.node().annotations};
  product.inputs = {alone.add(Tensor{.shape = {rows, shape[1]}}), alone.add(node.input(weights)),
                    node.has_input(bias) ? alone.add(node.input(bias)) : kNoTensor};
  product.outputs = {alone.add(Tensor{.shape = {rows, shape[0]}})};
  product.options.set(opt::asymmetric_inputs, node.option(opt::asymmetric_inputs));
  alone.add(std::move(product));
  toolkit.part = weights;
  if (node.input(weights).type == DataType::kFloat32)
    return dense_layer(LinearLayer::of_fully_connected({alone, 0}, toolkit), toolkit);
  return dynamic_range_layer({alone, 0}, toolkit)
      .value();  // NOLINT(bugprone-unchecked-optional-access): see is_plain().
}

class Lstm {
 public:
  Lstm(const NodeView& node, const Toolkit& toolkit)
      : kernels_(toolkit.kernels),
        sequence_(node.input(0).shape, node.option(opt::time_major)),
        output_{1, 1, sequence_.steps * sequence_.batches, kAt.cells(node), 4},
        clip_(node.option(opt::cell_clip) > 0 ? node.option(opt::cell_clip) : std::numeric_limits<float>::infinity()) {
    std::size_t inner_bytes = 0;
    for (int gate = 0; gate < kLstmGates; ++gate) {
      direct_[gate] = product_layer(node, output_.width, kAt.weights(gate), kAt.bias(gate), toolkit);
      recurrent_[gate] = product_layer(node, sequence_.batches, kAt.recurrent(gate), LstmOperands::kAbsent, toolkit);
      inner_bytes = std::max({inner_bytes, direct_[gate].scratch_bytes, recurrent_[gate].scratch_bytes});
    }
    scratch_.add(static_cast<std::int64_t>(inner_bytes));
    for (std::size_t& at : direct_at_) at = scratch_.add(output_.row_bytes());
    for (std::size_t& at : recurrent_at_) at = scratch_.add(output_.pixel_bytes() * sequence_.batches);
  }

  /// The output is one row, since its steps cannot be shared among threads.
  static Layer as_layer(const std::shared_ptr<const Lstm>& self, const Tensor& input) {
    return {.kernel = "lstm",
            .input = {1, 1, self->output_.width, input.shape.back(), 4},
            .output = self->output_,
            .scratch_bytes = self->scratch_.size(),
            .run = [self](const Band& band) { self->run(band); }};
  }

 private:
  static void multiply(const Layer& layer, const std::byte* input, std::size_t output_at, const Band& band) {
    const Epilogue none;
    layer.run({layer.input.dense_rows(input, 0),
               layer.output.dense_rows(band.scratch + output_at, 0),
               0,
               {0, layer.output.height},
               {0, layer.output.channels},
               none,
               band.operands,
               band.scratch});
  }

  void run(const Band& band) const {
    auto* state = band.operands.state<std::byte>(1);
    auto* cells = band.operands.state<std::byte>(2);
    const std::ptrdiff_t line = output_.pixel_bytes();
    for (int gate = 0; gate < kLstmGates; ++gate) multiply(direct_[gate], band.input.data, direct_at_[gate], band);
    for (int step = 0; step < sequence_.steps; ++step) {
      // Going through the gates back and forth finds the last ones' weights still in the cache.
      for (int turn = 0; turn < kLstmGates; ++turn) {
        const int gate = step % 2 == 0 ? turn : kLstmGates - 1 - turn;
        multiply(recurrent_[gate], state, recurrent_at_[gate], band);
      }
      for (int batch = 0; batch < sequence_.batches; ++batch) {
        const int row = sequence_.row_of(batch, step);
        CellCall call{
            .cells = cells + batch * line, .results = state + batch * line, .count = output_.channels, .clip = clip_};
        for (int gate = 0; gate < kLstmGates; ++gate) {
          call.direct[gate] = band.scratch + direct_at_[gate] + row * line;
          call.recurrent[gate] = band.scratch + recurrent_at_[gate] + batch * line;
        }
        kernels_.advance_cells(call);
        std::copy_n(call.results, line, band.output.data + row * band.output.pixel_stride);
      }
    }
    band.finish(output_, {0, 1});
  }

  const KernelTable& kernels_;
  Sequence sequence_;
  Frame output_;
  float clip_;
  std::array<Layer, kLstmGates> direct_;
  std::array<Layer, kLstmGates> recurrent_;
  ScratchLayout scratch_;
  std::array<std::size_t, kLstmGates> direct_at_{};
  std::array<std::size_t, kLstmGates> recurrent_at_{};
};

}  // namespace

std::optional<Layer> lstm_layer(const NodeView& node, const Toolkit& toolkit) {
  if (!is_plain(node)) return std::nullopt;
  return Lstm::as_layer(std::make_shared<const Lstm>(node, toolkit), node.input(0));
}

}  // namespace hone::cpu
