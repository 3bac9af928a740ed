#include "passes/builder/emitter.h"

#include <algorithm>
#include <limits>

#include "base/text.h"
#include "graph/open_shape.h"
#include "ops/families/wide_arithmetic.h"
#include "ops/reference/matrix_product.h"
#include "ops/schema/registry.h"
#include "passes/builder/arithmetic.h"
#include "passes/builder/movement.h"
#include "passes/builder/symbols.h"
#include "passes/engine/folded_results.h"

namespace hone::build {
namespace {

/// A result past this factor of its inputs' size, and past these bytes, stays a node, so that the file does not grow.
constexpr std::size_t kMaxGrowth = 8;
constexpr std::size_t kSmallBytes = 4096;

bool can_fold(const NodeView& node) {
  // Compressed weights stay compressed.
  if (node.node().has_side_effects || node.op() == Op::DEQUANTIZE || node.op() == Op::DENSIFY) return false;
  std::size_t allowed = kSmallBytes;
  for (int index = 0; index < node.input_count(); ++index) {
    if (!node.has_input(index)) continue;
    if (!node.input(index).is_constant() || node.input(index).is_variable) return false;
    allowed += kMaxGrowth * node.input(index).data.size();
  }
  return std::ranges::all_of(node.node().outputs, [&](TensorId id) {
    const Tensor& output = node.graph().tensors[id];
    return output.signature.empty() && output.byte_size() <= allowed;
  });
}

void set_shape(Tensor& tensor, const Sizes& sizes) {
  tensor.shape = shape_of(sizes);
  require(rank_of(tensor.shape) <= kMaxRank, "a tensor would have rank {}; the limit is {}", sizes.size(), kMaxRank);
  tensor.signature = is_known(tensor.shape) ? Shape() : tensor.shape;
  std::replace(tensor.shape.begin(), tensor.shape.end(), kUnknownSize, 1);
  element_count(tensor.shape);
}

}  // namespace

Sizes sizes_of(Emitter& emitter, const Shape& shape) {
  Sizes sizes;
  for (const std::int32_t size : shape) sizes.push_back(size == kUnknownSize ? emitter.open_size() : Size{size});
  return sizes;
}

Shape shape_of(const Sizes& sizes) {
  Shape shape;
  for (const Size& size : sizes) shape.push_back(size.is_known() ? to_size(size.value) : kUnknownSize);
  return shape;
}

Emitter& Term::emitter() const {
  require(emitter_ != nullptr, "a required input is missing");
  return *emitter_;
}

const Tensor& Term::tensor() const {
  emitter();
  return constant_ ? *constant_ : level_->graph.tensors[id_];
}

Shape Term::shape() const { return open_shape(tensor()); }

Sizes Term::sizes() const { return is_constant() ? sizes_of(*emitter_, tensor().shape) : level_->sizes.at(id_); }

Ints Term::ints(std::string_view what) const {
  require(is_constant(), "{} must be a constant", what);
  const Term wide = cast(*this, DataType::kInt64);
  require(wide.is_constant(), "{} is too large to compute on loading", what);
  return read_ints(DataType::kInt64, wide.tensor().data);
}

std::vector<float> Term::floats(std::string_view what) const {
  require(is_constant(), "{} must be a constant", what);
  const Term converted = cast(*this, DataType::kFloat32);
  require(converted.is_constant(), "{} is too large to compute on loading", what);
  const std::span values = converted.tensor().data.as<float>();
  return {values.begin(), values.end()};
}

std::optional<Sizes> Term::entries() const {
  if (!can_have_entries(tensor())) return std::nullopt;
  if (is_constant()) return constant_entries(tensor());
  const auto found = level_->entries.find(id_);
  return found == level_->entries.end() ? std::nullopt : std::optional(found->second);
}

Term Emitter::term(TensorId id) {
  if (id == kNoTensor) return {};
  Term result;
  result.emitter_ = this;
  result.level_ = level_;
  result.id_ = id;
  const auto [entry, is_new] = level_->sizes.try_emplace(id);
  if (is_new) {
    entry->second = sizes_of(*this, result.shape());
    fold_budget_.earn(result.tensor());
  }
  for (int axis = 0; axis < std::ssize(entry->second); ++axis) {
    if (!entry->second[axis].is_known()) level_->origins.try_emplace(entry->second[axis].symbol, id, axis);
  }
  return result;
}

Term Emitter::add(Tensor tensor, Sizes sizes) {
  for (Size& size : sizes) {
    if (size.symbol == Size::kAnonymous) size = open_size();
  }
  set_shape(tensor, sizes);
  const TensorId id = level_->graph.add(std::move(tensor));
  level_->sizes[id] = std::move(sizes);
  return term(id);
}

Term Emitter::add_result(const Result& result, Sizes sizes) {
  Tensor tensor{.type = result.type, .quantization = result.quantization};
  tensor.name = fmt::format("{}/{}", label_, labelled_.size());
  return labelled_.emplace_back(add(std::move(tensor), std::move(sizes)));
}

Term Emitter::input(std::string name, DataType type, const Shape& shape) {
  Tensor tensor{.type = type};
  tensor.name = std::move(name);
  Term result = add(std::move(tensor), sizes_of(*this, shape));
  level_->graph.inputs.push_back(result.id_);
  return result;
}

TensorId Emitter::own_copy(const Term& term) {
  const TensorId id = place(term);
  Graph& graph = level_->graph;
  const bool is_taken = std::ranges::count(graph.inputs, id) + std::ranges::count(graph.outputs, id) +
                            std::ranges::count(level_->captures, id, &std::pair<Term, TensorId>::second) >
                        0;
  if (!is_taken && !term.is_constant()) return id;
  const Term local = this->term(id);
  const TensorId sizes = place(shape_vector(local));
  const Term copy = add_result({local.type(), {}, local.tensor().quantization}, local.sizes());
  graph.add(Node{.op = Op::RESHAPE, .inputs = {id, sizes}, .outputs = {copy.id_}});
  return copy.id_;
}

TensorId Emitter::output(const Term& term, std::string name) {
  Graph& graph = level_->graph;
  const TensorId placed = place(term);
  const TensorId id = graph.tensors[placed].name == name && !term.is_constant() ? placed : own_copy(term);
  graph.tensors[id].name = std::move(name);
  graph.outputs.push_back(id);
  return id;
}

TensorId Emitter::place(const Term& term) {  // NOLINT(misc-no-recursion): once, for a constant of another graph.
  if (!term) return kNoTensor;
  if (term.level_ == level_) return term.id_;
  if (!term.constant_ && term.is_constant()) return place(derived_constant(term.tensor()));
  if (term.constant_) {
    const auto [entry, is_new] = level_->constants.try_emplace(term.constant_, level_->graph.tensor_count());
    if (is_new) {
      Tensor& added = level_->graph.tensors[level_->graph.add(*term.constant_)];
      if (added.name.empty()) added.name = fmt::format("{}/constant_{}", label_, entry->second);
    }
    return entry->second;
  }
  for (const auto& [outer, inner] : level_->captures) {
    if (outer == term) return inner;
  }
  const TensorId id = add(term.tensor(), term.sizes()).id_;
  if (const std::optional<Sizes> entries = term.entries()) level_->entries[id] = *entries;
  level_->captures.emplace_back(term, id);
  return id;
}

Term Emitter::constant(Tensor tensor) {
  fold_budget_.earn(tensor);
  return derived_constant(std::move(tensor));
}

Term Emitter::derived_constant(Tensor tensor) {
  Term result;
  result.emitter_ = this;
  result.constant_ = std::make_shared<const Tensor>(std::move(tensor));
  return result;
}

Term Emitter::ints(const Ints& values) {
  using Limits = std::numeric_limits<std::int32_t>;
  Shape narrow;
  for (const std::int64_t value : values)
    narrow.push_back(static_cast<std::int32_t>(std::clamp<std::int64_t>(value, Limits::min(), Limits::max())));
  return constant({to_size(std::ssize(values))}, narrow);
}

Terms Emitter::act(Node node, const Terms& inputs, const std::vector<Result>& results) {
  return call(std::move(node), inputs, {}, results);
}

Term Emitter::scalar(double value, DataType type) { return cast(constant({}, std::vector{value}), type); }

void Emitter::set_label(std::string label) {
  label_ = std::move(label);
  labelled_.clear();
}

void Emitter::name(const Term& term, std::string name) {
  const auto found = std::ranges::find(labelled_, term);
  if (!term || found == labelled_.end()) return;
  term.level_->graph.tensors[term.id_].name = std::move(name);
  *found = {};
}

void Emitter::join_symbols(const Terms& inputs, int own_axes, Sizes& result) {
  constexpr std::size_t kMostParts = 16;
  for (int back = own_axes + 1; back <= std::ssize(result); ++back) {
    if (result.end()[-back].symbol != Size::kAnonymous) continue;
    std::set<int> parts;
    for (const Term& input : inputs) {
      const int symbol = input && back <= input.rank() ? input.sizes().end()[-back].symbol : 0;
      if (symbol == 0) continue;
      const std::set<int>& own = symbol_parts_.try_emplace(symbol, std::set{symbol}).first->second;
      parts.insert(own.begin(), own.end());
    }
    if (parts.empty() || parts.size() > kMostParts) continue;
    const auto [entry, is_new] = joined_symbols_.try_emplace(parts, *parts.begin());
    if (is_new && parts.size() > 1) symbol_parts_[entry->second = open_size().symbol] = parts;
    result.end()[-back].symbol = entry->second;
  }
}

std::vector<Sizes> Emitter::infer(Graph& alone, const Terms& inputs, const std::vector<Result>& results) {
  std::vector<Sizes> sizes = infer_sizes(alone, inputs);
  require(sizes.empty() || sizes.size() == results.size(), "{} has {} outputs, not {}", op_name(alone.nodes[0]),
          sizes.size(), results.size());
  const bool has_ranks = !sizes.empty();
  sizes.resize(results.size());
  const Node& node = alone.nodes[0];
  if (has_ranks && has_trait(node, kElementwise)) join_symbols(inputs, 0, sizes[0]);
  if (has_ranks && node.op == Op::BATCH_MATMUL) {
    join_symbols(inputs, 2, sizes[0]);
    sizes[0].end()[-2] = inputs[0].sizes().end()[node.options.get(opt::adjoint_left) ? -1 : -2];
    sizes[0].end()[-1] = inputs[1].sizes().end()[node.options.get(opt::adjoint_right) ? -2 : -1];
  }
  for (std::size_t index = 0; index < results.size(); ++index) {
    const std::optional<Sizes>& stated = results[index].sizes;
    require(has_ranks || stated, "the rank of a result depends on the values of the run, which is not supported");
    if (stated && !has_ranks) sizes[index] = *stated;
    for (std::size_t axis = 0; stated && axis < std::min(stated->size(), sizes[index].size()); ++axis) {
      if (sizes[index][axis].symbol == Size::kAnonymous) sizes[index][axis] = (*stated)[axis];
    }
    set_shape(alone.tensors[alone.nodes[0].outputs[index]], sizes[index]);
  }
  return sizes;
}

Terms Emitter::emit(Node node, const Terms& inputs, const std::vector<Result>& results) {
  const Operator* declared = find_operator(node);
  if (declared == nullptr || declared->has(kHosted)) fail("{} cannot be built", op_name(node));
  require(std::ssize(inputs) >= declared->inputs.least && std::ssize(inputs) <= declared->inputs.most,
          "has {} inputs, which is the wrong number", inputs.size());
  node.has_side_effects = declared->has(kSideEffects);

  Graph alone;
  Node copy = node;
  for (int index = 0; index < std::ssize(inputs); ++index) {
    const bool is_needed = index < declared->inputs.least || declared->inputs.most == Arity::kAny;
    copy.inputs.push_back(inputs[index] || is_needed ? alone.add(inputs[index].tensor()) : kNoTensor);
  }
  const bool preserves = declared->quantization.kind == QuantizationRule::Kind::kPreserved;
  for (const Result& result : results) {
    Tensor output{.type = result.type, .quantization = result.quantization};
    const auto data = std::ranges::find_if(alone.tensors, [&](const Tensor& in) { return in.type == result.type; });
    if (preserves && !output.is_quantized() && data != alone.tensors.end() && data->quantization.scales.size() == 1)
      output.quantization = data->quantization;
    copy.outputs.push_back(alone.add(std::move(output)));
  }
  const NodeView view(alone, alone.add(std::move(copy)));
  const std::optional<Node> wide = find_variant(view) == nullptr ? wide_node(view) : std::nullopt;
  if (!wide && find_variant(view) == nullptr) fail("{}", why_unsupported(view));
  const std::vector<Sizes> sizes = infer(alone, inputs, results);
  if (wide) {
    copy = node = *wide;
    copy.inputs = view.node().inputs;
    copy.outputs = view.node().outputs;
    alone.nodes[0] = std::move(copy);
  }

  Terms outputs;
  const auto add_constant = [&](int index, Bytes data) {
    Tensor tensor = view.output(index);
    tensor.data = std::move(data);
    if (view.has_input(0) && view.input(0).elements() == tensor.elements()) tensor.name = view.input(0).name;
    outputs.push_back(derived_constant(std::move(tensor)));
  };
  if (can_fold(view) && (declared->has(kReshape) || fold_budget_.spend(view))) {
    const std::vector<Bytes> values = declared->has(kReshape) ? std::vector{view.input(0).data} : folded_results(view);
    for (int index = 0; index < view.output_count(); ++index) add_constant(index, values[index]);
    return outputs;
  }

  const std::vector<Sizes> entries = infer_entries(alone, inputs);
  for (const Term& input : inputs) node.inputs.push_back(place(input));
  for (int index = 0; index < view.output_count(); ++index) {
    const Term output = add_result({results[index].type, {}, view.output(index).quantization}, sizes[index]);
    node.outputs.push_back(output.id_);
    if (!entries.empty() && std::ranges::all_of(entries[index], &Size::is_known)) {
      add_constant(index, entry_bytes(entries[index], results[index].type));
      continue;
    }
    if (!entries.empty()) level_->entries[output.id_] = entries[index];
    outputs.push_back(output);
  }
  level_->graph.add(std::move(node));
  return outputs;
}

Term Emitter::apply(Op op, const Terms& inputs, Options options, std::optional<DataType> type) {
  require(!inputs.empty(), "has no inputs");
  return emit({.op = op, .options = std::move(options)}, inputs, {{type.value_or(inputs[0].type())}})[0];
}

Term Emitter::refine(const Term& term, const Sizes& sizes) {
  // From the end, since an unrolled loop makes all its steps under one label.
  if (term.level_ != level_ || std::find(labelled_.rbegin(), labelled_.rend(), term) == labelled_.rend()) return term;
  Sizes& own = level_->sizes[term.id_];
  require(own.size() == sizes.size(), "a result has rank {}, not {}", own.size(), sizes.size());
  std::ranges::transform(own, sizes, own.begin(),
                         [](const Size& old, const Size& stated) { return old.is_known() ? old : stated; });
  set_shape(level_->graph.tensors[term.id_], own);
  return this->term(term.id_);
}

Term Emitter::refine_input(const Term& term, const Sizes& sizes) {
  if (term.level_ != level_ || std::ranges::count(level_->graph.inputs, term.id_) == 0) return term;
  Sizes& own = level_->sizes[term.id_];
  require(own.size() == sizes.size(), "an input has rank {}, not {}", own.size(), sizes.size());
  std::ranges::transform(own, sizes, own.begin(), [](const Size& old, const Size& stated) {
    return old.is_known() || !stated.is_known() ? old : stated;
  });
  set_shape(level_->graph.tensors[term.id_], own);
  return term;
}

Term Emitter::size_vector(const Sizes& sizes) {  // NOLINT(misc-no-recursion): its slices have constant bounds.
  if (const auto found = level_->size_vectors.find(sizes); found != level_->size_vectors.end()) return found->second;
  Terms parts;
  Ints known;
  for (const Size& size : sizes) {
    if (size.is_known()) {
      known.push_back(size.value);
      continue;
    }
    const auto origin = level_->origins.find(size.symbol);
    if (origin == level_->origins.end() || level_->sizes[origin->second.first][origin->second.second] != size)
      return {};
    if (!known.empty()) parts.push_back(ints(std::exchange(known, {})));
    const Term source = term(origin->second.first);
    const int axis = origin->second.second;
    Term& whole = level_->size_vectors[source.sizes()];
    if (!whole) whole = measure(source);
    if (source.sizes() == sizes) return whole;
    Term& part = level_->size_vectors[{size}];
    if (!part) part = slice(whole, 0, axis, axis + 1);
    parts.push_back(part);
  }
  if (!known.empty() || parts.empty()) parts.push_back(ints(known));
  return level_->size_vectors[sizes] = concat(parts, 0);
}

}  // namespace hone::build
