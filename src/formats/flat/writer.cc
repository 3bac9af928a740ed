#include <flatbuffers/flatbuffers.h>

#include <algorithm>
#include <functional>
#include <map>
#include <tuple>

#include "base/arithmetic.h"
#include "base/text.h"
#include "formats/flat/archive.h"
#include "formats/flat/flat.h"
#include "formats/flat/plain_operands.h"
#include "formats/flat/schema.h"
#include "formats/flat/shuffled_weights.h"
#include "graph/file_watch.h"
#include "graph/numbered_metadata.h"
#include "graph/splice.h"
#include "graph/topology.h"
#include "ops/families/run_only.h"
#include "ops/schema/registry.h"
#include "ops/schema/versions.h"

namespace hone {
namespace {

using flat::field;
using Ref = flatbuffers::Offset<void>;

/// What vector units and microcontrollers need of weights that they read in place.
constexpr std::size_t kDataAlignment = 16;

constexpr const char* kRuntimeVersionName = "min_runtime_version";

/// The nodes of a graph that are written, and the file's number for each tensor, or kNoTensor.
struct Numbering {
  std::vector<NodeId> nodes;
  std::vector<TensorId> tensors;

  Numbering(const Module& module, std::size_t index)
      : nodes(execution_order(module.graphs[index])), tensors(module.graphs[index].tensors.size(), kNoTensor) {
    const Graph& graph = module.graphs[index];
    const auto use = [&](const std::vector<TensorId>& ids) {
      for (const TensorId id : ids) {
        if (id != kNoTensor) tensors[id] = 0;
      }
    };
    use(graph.inputs);
    use(graph.outputs);
    for (const NodeId id : nodes) {
      use(graph.nodes[id].inputs);
      use(graph.nodes[id].outputs);
      use(graph.nodes[id].intermediates);
    }
    for (const Signature& signature : module.signatures) {
      if (std::cmp_not_equal(signature.graph, index)) continue;
      for (const auto& port : signature.inputs) use({port.tensor});
      for (const auto& port : signature.outputs) use({port.tensor});
    }
    for (TensorId id = 0; id < graph.tensor_count(); ++id) {
      const auto& blocks = graph.tensors[id].blocks;
      if (blocks && tensors[id] != kNoTensor) use({blocks->scales, blocks->zero_points});
    }
    TensorId next = 0;
    for (TensorId& number : tensors) {
      if (number != kNoTensor) number = next++;
    }
  }

  bool is_identity() const {
    const auto counts_up = [](const std::vector<std::int32_t>& ids) {
      std::int32_t next = 0;
      return std::all_of(ids.begin(), ids.end(), [&](std::int32_t id) { return id == next++; });
    };
    return counts_up(nodes) && counts_up(tensors);
  }

  std::vector<TensorId> renumber(std::vector<TensorId> ids) const {
    hone::renumber(ids, tensors);
    return ids;
  }
};

std::int8_t type_number(const Tensor& tensor, Format format) {
  for (const auto& [number, blocks] : flat::kGgmlTypesOfCircle) {
    if (format == Format::kCircle && blocks == tensor.type) return number;
  }
  require(!is_ggml(tensor.type),
          "tensor {}: a {} file cannot hold GGML's {} blocks; 'hone quantize --weights int4' makes weights that it can",
          quote(tensor.name), format == Format::kCircle ? "Circle" : "TFLite", type_name(tensor.type));
  return static_cast<std::int8_t>(tensor.type);
}

void add_block_scales(Graph& graph) {
  for (TensorId id = 0; id < graph.tensor_count(); ++id) {
    const Tensor& weights = graph.tensors[id];
    if (!weights.blocks || weights.blocks->scales != kNoTensor) continue;
    Tensor scales{weights.name + "/scales", weights.blocks->scale_type, weights.shape};
    scales.shape.back() /= weights.blocks->block_size;
    scales.data = weights.blocks->scale_data;
    const TensorId added = graph.add(std::move(scales));
    graph.tensors[id].blocks->scales = added;
  }
}

std::size_t weight_bytes(const Module& module) {
  constexpr std::size_t kTableAllowance = 256;
  std::map<const std::byte*, std::size_t> sizes;
  for (const Graph& graph : module.graphs) {
    for (const Tensor& tensor : graph.tensors) sizes[tensor.data.data()] = tensor.data.size();
  }
  std::size_t total = 0;
  for (const auto& entry : sizes) total += entry.second + kTableAllowance;
  return total;
}

/// A table's strings, vectors and subtables must be written before the table is started. They are made in separate
/// statements or braced lists, never as arguments of one call, whose order would depend on the compiler.
class Writer {
 public:
  /// Weights lie in the flatbuffer, unless they are to start at `outer_start` in the file.
  Writer(const Module& module, Format format, std::optional<std::size_t> outer_start = std::nullopt)
      : module_(module),
        format_(format),
        outer_end_(outer_start),
        builder_((outer_start ? 0 : weight_bytes(module)) + (1 << 16), nullptr, false, kDataAlignment) {
    add_buffer({});
  }

  /// Returns the size of the flatbuffer.
  std::size_t write_tables() {
    std::vector<Numbering> numberings;
    std::vector<Ref> graphs;
    for (std::size_t index = 0; index < module_.graphs.size(); ++index) {
      numberings.emplace_back(module_, index);
      graphs.push_back(in_graph(index, [&] { return write_graph(module_.graphs[index], numberings.back()); }));
    }
    std::vector<Ref> signatures;
    for (const Signature& signature : module_.signatures) {
      signatures.push_back(write_signature(signature, numberings[signature.graph]));
    }
    std::vector<Ref> metadata;
    const bool keeps_numbers = std::all_of(numberings.begin(), numberings.end(), std::mem_fn(&Numbering::is_identity));
    std::vector<Metadata> entries = module_.metadata;
    if (!keeps_numbers) std::erase_if(entries, refers_by_number);
    std::erase_if(entries, [](const Metadata& entry) { return entry.name == kRuntimeVersionName; });
    if (format_ == Format::kTflite) entries.push_back(runtime_version());
    std::ranges::move(profile_tables(module_.main(), numberings[0].nodes), std::back_inserter(entries));
    for (const Metadata& entry : entries) {
      const std::uint32_t buffer = add_buffer(entry.data);
      metadata.push_back(
          table({{flat::metadata::kName, string(entry.name)}}, [&] { add(flat::metadata::kBuffer, buffer); }));
    }

    namespace slot = flat::model;
    const Ref root = table({{slot::kBuffers, vector(buffers_)},
                            {slot::kOperatorCodes, vector(codes_)},
                            {slot::kSubgraphs, vector(graphs)},
                            {slot::kDescription, string(module_.description)},
                            {slot::kMetadata, optional_vector(metadata)},
                            {slot::kSignatures, optional_vector(signatures)}},
                           [&] { add(slot::kVersion, flat::kSchemaVersion); });
    builder_.Finish(root, flat::identifier(format_));
    return builder_.GetSize();
  }

  /// The flatbuffer alone, without a copy.
  Bytes release() {
    const auto owner = std::make_shared<const flatbuffers::DetachedBuffer>(builder_.Release());
    return {owner, std::as_bytes(std::span(owner->data(), owner->size()))};
  }

  std::vector<std::byte> file() const {
    const auto bytes = std::as_bytes(std::span(builder_.GetBufferPointer(), builder_.GetSize()));
    std::vector<std::byte> file;
    file.reserve(outer_end_.value_or(bytes.size()) + module_.archive.size());
    file.assign(bytes.begin(), bytes.end());
    for (const auto& [offset, data] : outer_weights_) {
      file.resize(offset);
      file.insert(file.end(), data.view().begin(), data.view().end());
    }
    return file;
  }

 private:
  using Children = std::vector<std::pair<int, Ref>>;

  /// Once the nodes are written. TFLite's converter pads it to 16 bytes too.
  Metadata runtime_version() const {
    Release least = first_release(Op::CUSTOM, 1);
    for (const auto& [code, index] : code_indices_)
      least = std::max(least, first_release(std::get<0>(code), std::get<2>(code)));
    std::string text = fmt::format("{}.{}.{}", least.major, least.minor, least.patch);
    text.resize(16);
    return {kRuntimeVersionName, Bytes::copy_of(std::as_bytes(std::span(text)))};
  }

  template <class AddScalars>
  Ref table(const Children& children, const AddScalars& add_scalars) {
    const flatbuffers::uoffset_t start = builder_.StartTable();
    for (const auto& [slot, child] : children) builder_.AddOffset(field(slot), child);
    add_scalars();
    return {builder_.EndTable(start)};
  }
  Ref table(const Children& children) {
    return table(children, [] {});
  }

  template <class T>
  void add(int slot, T value, T absent = {}) {
    builder_.AddElement<T>(field(slot), value, absent);
  }
  void add(int slot, bool value, bool absent = false) { add<std::uint8_t>(slot, value ? 1 : 0, absent ? 1 : 0); }

  template <class T>
  Ref vector(const std::vector<T>& values) {
    // FlatBuffers aligns an empty vector's length, but not the place where its elements would be.
    builder_.PreAlign(values.size() * sizeof(T), sizeof(T));
    return builder_.CreateVector(values).Union();
  }
  template <class T>
  Ref optional_vector(const std::vector<T>& values) {
    return values.empty() ? Ref() : vector(values);
  }
  Ref string(const std::string& text) { return builder_.CreateString(text).Union(); }

  Ref bytes(const Bytes& data) {
    if (data.size() == 0) return {};
    require(builder_.GetSize() + data.size() <= kMostInnerBytes + (64 << 20),
            "its tables and metadata pass the 2 GiB of a flatbuffer");
    builder_.ForceVectorAlignment(data.size(), 1, kDataAlignment);
    return builder_.CreateVector(data.as<std::uint8_t>().data(), data.size()).Union();
  }

  std::uint32_t add_buffer(const Bytes& data) {
    buffers_.push_back(table({{flat::buffer::kData, bytes(data)}}));
    return static_cast<std::uint32_t>(buffers_.size() - 1);
  }

  std::uint32_t add_outer_buffer(const Bytes& data) {
    const std::uint64_t offset = round_up(*outer_end_, kDataAlignment);
    outer_weights_.emplace_back(offset, data);
    outer_end_ = offset + data.size();
    buffers_.push_back(table({}, [&] {
      add(flat::buffer::kOffset, offset);
      add<std::uint64_t>(flat::buffer::kSize, data.size());
    }));
    return static_cast<std::uint32_t>(buffers_.size() - 1);
  }

  /// Buffer 0 is for tensors whose size depends on data. Constants that share their data share a buffer, and every
  /// other tensor has an empty one of its own.
  std::uint32_t buffer_for(const Tensor& tensor) {
    if (tensor.data.size() == 0) return tensor.size_depends_on_data ? 0 : add_buffer({});
    const auto [entry, is_new] = constants_.try_emplace({tensor.data.data(), tensor.data.size()});
    if (is_new) entry->second = outer_end_ ? add_outer_buffer(tensor.data) : add_buffer(tensor.data);
    return entry->second;
  }

  Ref write_blocks(const BlockQuantization& blocks, const Numbering& numbering) {
    const std::vector<TensorId> ids = numbering.renumber({blocks.scales, blocks.zero_points});
    return table({}, [&] {
      add(flat::blocks::kScales, ids[0]);
      add(flat::blocks::kZeroPoints, ids[1]);
      add(flat::blocks::kSize, blocks.block_size);
    });
  }

  Ref write_quantization(const Tensor& tensor, const Numbering& numbering) {
    namespace slot = flat::quantization;
    const Quantization& quantization = tensor.quantization;
    if (!tensor.is_quantized() && !tensor.blocks) return {};
    return table({{slot::kScales, optional_vector(quantization.scales)},
                  {slot::kZeroPoints, optional_vector(quantization.zero_points)},
                  {slot::kDetails, tensor.blocks ? write_blocks(*tensor.blocks, numbering) : Ref()}},
                 [&] {
                   add(slot::kAxis, quantization.axis);
                   if (tensor.blocks) add(slot::kDetailsTag, flat::blockwise_tag(format_));
                 });
  }

  template <class T>
  Ref write_index_table(const std::vector<std::int32_t>& indices) {
    return table({{flat::index_vector::kValues, vector(std::vector<T>(indices.begin(), indices.end()))}});
  }

  /// In the narrowest type that holds them. Returns its tag too.
  std::pair<std::uint8_t, Ref> write_indices(const std::vector<std::int32_t>& indices) {
    namespace kind = flat::index_vector;
    const std::int32_t largest = indices.empty() ? 0 : *std::max_element(indices.begin(), indices.end());
    if (std::in_range<std::uint8_t>(largest)) return {kind::kUInt8, write_index_table<std::uint8_t>(indices)};
    if (std::in_range<std::uint16_t>(largest)) return {kind::kUInt16, write_index_table<std::uint16_t>(indices)};
    return {kind::kInt32, write_index_table<std::int32_t>(indices)};
  }

  Ref write_sparse_axis(const Sparsity::Axis& axis) {
    namespace slot = flat::sparse_axis;
    const auto segments = axis.is_compressed ? write_indices(axis.segments) : std::pair<std::uint8_t, Ref>();
    const auto indices = axis.is_compressed ? write_indices(axis.indices) : std::pair<std::uint8_t, Ref>();
    return table({{slot::kSegments, segments.second}, {slot::kIndices, indices.second}}, [&] {
      add(slot::kDenseSize, axis.dense_size);
      add(slot::kFormat, axis.is_compressed);
      add(slot::kSegmentsTag, segments.first);
      add(slot::kIndicesTag, indices.first);
    });
  }

  Ref write_sparsity(const Sparsity& sparsity) {
    std::vector<Ref> axes;
    axes.reserve(sparsity.axes.size());
    for (const Sparsity::Axis& axis : sparsity.axes) axes.push_back(write_sparse_axis(axis));
    return table({{flat::sparsity::kTraversalOrder, vector(sparsity.traversal_order)},
                  {flat::sparsity::kBlockMap, optional_vector(sparsity.block_map)},
                  {flat::sparsity::kAxes, vector(axes)}});
  }

  Ref write_tensor(const Tensor& tensor, const Numbering& numbering) {
    namespace slot = flat::tensor;
    const std::int8_t type = type_number(tensor, format_);
    const std::uint32_t buffer = buffer_for(tensor);
    return table({{slot::kShape, vector(tensor.shape)},
                  {slot::kName, string(tensor.name)},
                  {slot::kQuantization, write_quantization(tensor, numbering)},
                  {slot::kSparsity, tensor.sparsity ? write_sparsity(*tensor.sparsity) : Ref()},
                  {slot::kSignature, optional_vector(tensor.signature)}},
                 [&] {
                   add(slot::kBuffer, buffer);
                   add(slot::kType, type);
                   add(slot::kIsVariable, tensor.is_variable);
                   add(slot::kHasRank, !(tensor.size_depends_on_data && tensor.shape.empty()));
                 });
  }

  Ref write_options(const Options& options, const OptionTable& declared) {
    Children children;
    for (const OptionField& option : declared.fields) {
      const OptionValue* value = options.find(option.name);
      if (value == nullptr) continue;
      std::visit(
          [&]<class T>(const T& stored) {
            if constexpr (std::is_same_v<T, std::string>) {
              children.emplace_back(option.slot, string(stored));
            } else if constexpr (!std::is_scalar_v<T>) {
              children.emplace_back(option.slot, vector(stored));
            }
          },
          *value);
    }
    return table(children, [&] {
      for (const OptionField& option : declared.fields) {
        std::visit(
            [&]<class T>(const T& stored) {
              if constexpr (std::is_scalar_v<T>) add(option.slot, stored, std::get<T>(option.absent));
            },
            option.value_in(options));
      }
    });
  }

  std::uint32_t code_index(const NodeView& view) {
    namespace slot = flat::operator_code;
    const Node& node = view.node();
    const std::int32_t version = needed_version(view);
    const auto [entry, is_new] = code_indices_.try_emplace({node.op, node.custom_name, version}, codes_.size());
    if (is_new) {
      const auto code = static_cast<std::int32_t>(node.op);
      codes_.push_back(table({{slot::kCustomName, node.op == Op::CUSTOM ? string(node.custom_name) : Ref()}}, [&] {
        add(slot::kCode, code);
        add(slot::kVersion, version, 1);
        add(slot::kByteCode, static_cast<std::int8_t>(std::min(code, flat::kLargestByteCode)));
      }));
    }
    return entry->second;
  }

  Ref write_node(const NodeView& view, const Numbering& numbering) {
    namespace slot = flat::op;
    const Node& node = view.node();
    const Operator* declared = find_operator(node);
    const int tag = declared != nullptr ? declared->options.tag : 0;
    const bool is_second = declared != nullptr && declared->options.in_second_union;
    require(run_only_operator(node) == nullptr, "{}: no file can hold it", describe_node(view.graph(), view.id()));
    if (format_ == Format::kTflite && static_cast<std::int32_t>(node.op) < 0) {
      fail("{}: only Circle has this operator, so it cannot be written to a .tflite file",
           describe_node(view.graph(), view.id()));
    }
    const std::uint32_t code = code_index(view);
    return table({{slot::kInputs, vector(numbering.renumber(node.inputs))},
                  {slot::kOutputs, vector(numbering.renumber(node.outputs))},
                  {is_second ? slot::kSecondOptions : slot::kOptions,
                   tag != 0 ? write_options(node.options, declared->options) : Ref()},
                  {slot::kCustomOptions, bytes(node.custom_options)},
                  {slot::kIntermediates, optional_vector(numbering.renumber(node.intermediates))}},
                 [&] {
                   add(slot::kCodeIndex, code);
                   add(is_second ? slot::kSecondOptionsTag : slot::kOptionsTag, static_cast<std::uint8_t>(tag));
                 });
  }

  Ref write_graph(const Graph& graph, const Numbering& numbering) {
    namespace slot = flat::subgraph;
    // An unknown builtin's options were not read, so writing it would change its meaning.
    std::vector<NodeId> unknown = numbering.nodes;
    std::erase_if(unknown, [&](NodeId id) {
      return graph.nodes[id].op == Op::CUSTOM || find_operator(graph.nodes[id]) != nullptr;
    });
    require_supported(graph, unknown);

    std::vector<Ref> tensors;
    for (TensorId id = 0; id < graph.tensor_count(); ++id) {
      if (numbering.tensors[id] != kNoTensor) tensors.push_back(write_tensor(graph.tensors[id], numbering));
    }
    std::vector<Ref> nodes;
    nodes.reserve(numbering.nodes.size());
    for (const NodeId id : numbering.nodes) nodes.push_back(write_node({graph, id}, numbering));
    return table({{slot::kTensors, vector(tensors)},
                  {slot::kInputs, vector(numbering.renumber(graph.inputs))},
                  {slot::kOutputs, vector(numbering.renumber(graph.outputs))},
                  {slot::kOperators, vector(nodes)},
                  {slot::kName, graph.name.empty() ? Ref() : string(graph.name)}});
  }

  Ref write_ports(const std::vector<Signature::Port>& ports, const Numbering& numbering) {
    std::vector<Ref> tables;
    tables.reserve(ports.size());
    for (const Signature::Port& port : ports) {
      tables.push_back(table({{flat::port::kName, string(port.name)}},
                             [&] { add(flat::port::kTensor, numbering.tensors[port.tensor]); }));
    }
    return vector(tables);
  }

  Ref write_signature(const Signature& signature, const Numbering& numbering) {
    namespace slot = flat::signature;
    return table({{slot::kInputs, write_ports(signature.inputs, numbering)},
                  {slot::kOutputs, write_ports(signature.outputs, numbering)},
                  {slot::kKey, string(signature.key)}},
                 [&] { add(slot::kGraph, signature.graph); });
  }

  const Module& module_;
  Format format_;
  std::optional<std::size_t> outer_end_;
  std::vector<std::pair<std::size_t, Bytes>> outer_weights_;
  flatbuffers::FlatBufferBuilder builder_;
  std::vector<Ref> buffers_;
  std::map<std::pair<const std::byte*, std::size_t>, std::uint32_t> constants_;
  std::vector<Ref> codes_;
  std::map<std::tuple<Op, std::string, std::int32_t>, std::uint32_t> code_indices_;
};

}  // namespace

Bytes write_flat(const Module& module, Format format, std::size_t most_inner_bytes) {
  const FileWatch files(module);
  Module plain = format == Format::kCircle ? flat::with_plain_operands(module) : module;
  for (Graph& graph : plain.graphs) {
    flat::shuffle_weights(graph, format);
    add_block_scales(graph);
  }
  std::optional<std::size_t> outer_start;
  // The size of the tables does not depend on the offsets in them, so a trial with any start finds the real one.
  if (weight_bytes(plain) > most_inner_bytes) outer_start = Writer(plain, format, kDataAlignment).write_tables();
  Writer writer(plain, format, outer_start);
  writer.write_tables();
  files.check();
  if (!outer_start && module.archive.size() == 0) return writer.release();
  std::vector<std::byte> file = writer.file();
  flat::append_archive(file, module.archive);
  files.check();
  return Bytes(std::move(file));
}

}  // namespace hone
