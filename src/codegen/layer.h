// A model as calls of C kernels, before anything has a place in memory.
#pragma once

#include <compare>
#include <functional>
#include <string>
#include <vector>

#include "codegen/c_text.h"
#include "graph/topology.h"
#include "ops/layout/window.h"

namespace hone::codegen {

/// A file of kernels/, and the macros that base.h describes.
struct Form {
  std::string kernel;
  DataType element = DataType::kUInt8;
  DataType result = element;
  std::string function;
  DataType weight = element;

  auto operator<=>(const Form&) const = default;
  /// What FORM() puts after a name.
  std::string suffix() const;
};

/// The rows into which a kernel may divide a tensor: those of its images, or the steps of its sequences.
inline int rows_of(const Tensor& tensor) { return rank_of(tensor.shape) >= 3 ? tensor.shape[0] * tensor.shape[1] : 1; }

struct Access {
  TensorId tensor = kNoTensor;
  /// The tensor's rows that a row of the layer touches. Without it the layer takes the tensor whole, in one piece.
  std::function<Interval(int row)> rows;

  static Access whole(TensorId id) { return {id}; }
  static Access same_row(TensorId id) {
    return {id, [](int row) { return Interval{row, row + 1}; }};
  }
};

struct Layer {
  Form form;
  /// Those of the kernel's struct.
  std::vector<CValue> fields;
  int rows = 1;
  std::vector<Access> reads;
  std::vector<Access> writes;
  std::size_t scratch_bytes = 0;
  std::string comment;

  void append(std::initializer_list<CValue> more) { fields.insert(fields.end(), more); }
};

/// A tensor that outlives a run.
struct State {
  TensorId tensor;
  Bytes initial;
};

struct Lowered {
  /// Its outputs are distinct tensors that layers write.
  Graph graph;
  /// In an order in which they can run.
  std::vector<Layer> layers;
  /// By tensor, the one whose memory it has: itself, or an earlier one that it is a reshape of or overwrites.
  std::vector<TensorId> owners;
  std::vector<State> states;
  bool keeps_inputs = false;
  Constants constants;
};

/// What turns a node into layers. It fails, with the reason, on a node that its kernel cannot do exactly.
struct Lowering {
  const NodeView& node;
  const Uses& uses;
  Constants& constants;
  std::vector<Layer> layers;
  /// The input whose memory the output may have, if nothing else reads that.
  std::vector<TensorId> overwritable;
};

struct Rule {
  std::vector<Op> operators;
  void (*lower)(Lowering&);
};

/// Each is a file of layers/.
std::vector<Rule> linear_rules();
std::vector<Rule> elementwise_rules();
std::vector<Rule> movement_rules();
std::vector<Rule> recurrent_rules();
std::vector<Rule> statistics_rules();

/// For any elementwise node on 8 bits, or on 16 if `takes_16_bits`. False if the node is none.
bool lower_to_table(Lowering& lowering, bool takes_16_bits);

Layer copy_layer(const Graph& graph, TensorId from, TensorId to, Constants& constants);

/// The address of a tensor's Tensor of base.h.
inline CValue tensor_field(TensorId id) { return CValue::pointer(fmt::format("&tensor_{}", id)); }

/// Fails unless both tensors are float32, or quantised to 8 or 16 bits.
Form numeric_form(std::string kernel, const Tensor& read, const Tensor& written);

/// Fails, and names the input by its role, unless it is a constant.
const Tensor& constant_input(const NodeView& node, int index, std::string_view role);
void require_no_hybrid(const Tensor& data, const Tensor& weights);

/// In the type of the kernel's Sum; zeros if there is none.
CValue add_bias(Lowering& lowering, int input, DataType data, std::int64_t channels);

/// A layer that slides the window over `input`, with its Window of window.h as the first field.
Layer window_layer(Form form, const NodeView& node, TensorId input, const Window& window);

/// An axis of a Walk of base.h.
struct WalkAxis {
  std::int64_t size;
  std::array<std::int64_t, 2> steps;
};

/// `axes` start with the innermost. They are merged where they can be, but never into the first if `keeps_run`.
CValue add_walk(Constants& constants, const std::vector<WalkAxis>& axes, bool keeps_run = false);

}  // namespace hone::codegen
