#include <algorithm>
#include <array>
#include <cstdint>

#include "base/text.h"
#include "formats/flat/archive.h"
#include "formats/flat/flat.h"
#include "formats/flat/shuffled_weights.h"
#include "formats/flat/table_reader.h"
#include "formats/foreign_files.h"
#include "graph/sparsity.h"
#include "graph/validate.h"
#include "ops/schema/registry.h"
#include "ops/schema/versions.h"

namespace hone {
namespace {

using flat::Table;

OptionValue read_option(const Table& table, const OptionField& field) {
  OptionValue value = std::visit(
      [&]<class T>(const T& absent) -> OptionValue {
        if constexpr (std::is_same_v<T, bool>) {
          return table.flag(field.slot, absent);
        } else if constexpr (std::is_scalar_v<T>) {
          return table.scalar<T>(field.slot, absent);
        } else if constexpr (std::is_same_v<T, std::string>) {
          return table.string(field.slot);
        } else {
          return table.vector<typename T::value_type>(field.slot);
        }
      },
      field.absent);
  if (!field.choices.empty()) {
    const std::int8_t choice = std::get<std::int8_t>(value);
    require(choice >= 0 && std::cmp_less(choice, field.choices.size()), "option {} has the unknown value {}",
            field.name, choice);
  }
  return value;
}

Options read_options(const Table& node, const OptionTable& declared) {
  Options options;
  const std::optional<Table> table =
      node.table(declared.in_second_union ? flat::op::kSecondOptions : flat::op::kOptions);
  const int tag =
      node.scalar<std::uint8_t>(declared.in_second_union ? flat::op::kSecondOptionsTag : flat::op::kOptionsTag);
  if (!table || tag == 0 || declared.fields.empty()) return options;
  require(tag == declared.tag, "has the options of another operator (table {}, not {})", tag, declared.tag);
  if (declared.changing_slot >= 0)
    require(!table->has(declared.changing_slot), "option {} is newer than Hone, and changes its results",
            declared.changing_slot);
  for (const OptionField& field : declared.fields) {
    if (table->has(field.slot)) options.set(field.name, read_option(*table, field));
  }
  return options;
}

DataType read_type(int type, Format format) {
  if (type >= 0 && type < kDataTypeCount) return static_cast<DataType>(type);
  for (const auto& [number, blocks] : flat::kGgmlTypesOfCircle) {
    if (format == Format::kCircle && number == type) return blocks;
  }
  // Circle counts its own down from -1, and TFLite goes on after those that Hone has.
  constexpr std::array kOfCircle = {"UINT4", "", "", "", "", "MXFP4", "MXINT8"};
  constexpr std::array kOfTflite = {"INT2", "UINT4", "FLOAT8_E4M3FN", "FLOAT8_E5M2"};
  const auto names = format == Format::kCircle ? std::span<const char* const>(kOfCircle) : kOfTflite;
  const int at = format == Format::kCircle ? -1 - type : type - kDataTypeCount;
  const std::string name =
      at >= 0 && at < std::ssize(names) ? names[at] : fmt::format("{}, which is newer than Hone,", type);
  fail(
      "element type {} is not supported; start from the float model, which 'hone quantize' can give int8 or int4 "
      "weights",
      name);
}

Quantization read_quantization(const Table& table, const Shape& shape) {
  namespace slot = flat::quantization;
  Quantization result{table.vector<float>(slot::kScales), table.vector<std::int64_t>(slot::kZeroPoints),
                      table.scalar<std::int32_t>(slot::kAxis)};
  if (result.scales.empty()) return {};
  if (result.zero_points.size() <= 1) {
    result.zero_points.resize(result.scales.size(), result.zero_points.empty() ? 0 : result.zero_points[0]);
  }
  // Old converters gave a depthwise bias the axis of its weights.
  if (shape.size() == 1) result.axis = 0;
  return result;
}

std::optional<BlockQuantization> read_blocks(const Table& quantization, Format format) {
  namespace slot = flat::blocks;
  const auto tag = quantization.scalar<std::uint8_t>(flat::quantization::kDetailsTag);
  if (tag == 0) return std::nullopt;
  const std::optional<Table> table = quantization.table(flat::quantization::kDetails);
  require(tag == flat::blockwise_tag(format) && table, "quantisation details of kind {} are not supported", tag);
  require(table->vector<std::int32_t>(slot::kShape).empty(), "blocks along several axes are not supported");
  return BlockQuantization{table->scalar<TensorId>(slot::kScales), table->scalar<TensorId>(slot::kZeroPoints),
                           table->scalar<std::int32_t>(slot::kSize)};
}

std::vector<std::int32_t> read_indices(const Table& axis, int tag_slot, int slot) {
  namespace kind = flat::index_vector;
  const std::optional<Table> table = axis.table(slot);
  const int tag = axis.scalar<std::uint8_t>(tag_slot);
  require(table && tag >= kind::kInt32 && tag <= kind::kUInt8, "its sparsity lacks the indices of a compressed axis");
  const auto widen = [](const auto& values) { return std::vector<std::int32_t>(values.begin(), values.end()); };
  if (tag == kind::kUInt8) return widen(table->vector<std::uint8_t>(kind::kValues));
  if (tag == kind::kUInt16) return widen(table->vector<std::uint16_t>(kind::kValues));
  return table->vector<std::int32_t>(kind::kValues);
}

Sparsity read_sparsity(const Table& table) {
  namespace slot = flat::sparse_axis;
  Sparsity sparsity{table.vector<std::int32_t>(flat::sparsity::kTraversalOrder),
                    table.vector<std::int32_t>(flat::sparsity::kBlockMap)};
  for (const Table& entry : table.tables(flat::sparsity::kAxes)) {
    const auto format = entry.scalar<std::uint8_t>(slot::kFormat);
    require(format <= 1, "its sparsity has an axis of the unknown format {}", format);
    Sparsity::Axis& axis =
        sparsity.axes.emplace_back(Sparsity::Axis{format == 1, entry.scalar<std::int32_t>(slot::kDenseSize)});
    if (!axis.is_compressed) continue;
    axis.segments = read_indices(entry, slot::kSegmentsTag, slot::kSegments);
    axis.indices = read_indices(entry, slot::kIndicesTag, slot::kIndices);
  }
  return sparsity;
}

void attach_block_scales(Graph& graph) {
  for (Tensor& tensor : graph.tensors) {
    if (!tensor.blocks) continue;
    const Tensor& scales = graph.tensors[tensor.blocks->scales];
    tensor.blocks->scale_type = scales.type;
    tensor.blocks->scale_data = scales.data;
  }
}

class Reader {
 public:
  Reader(const Bytes& file, Format format) : source_(file), format_(format) {}

  Module read() {
    namespace slot = flat::model;
    const Table model = Table::root(source_);
    const auto version = model.scalar<std::uint32_t>(slot::kVersion);
    // ONE's own tools write 0.
    require(version == flat::kSchemaVersion || format_ == Format::kCircle, "schema version {} is not supported; {} is",
            version, flat::kSchemaVersion);
    for (const Table& table : model.tables(slot::kBuffers)) buffers_.push_back(read_buffer(table));
    for (const Table& table : model.tables(slot::kOperatorCodes)) codes_.push_back(read_code(table));

    Module module{.description = model.string(slot::kDescription), .archive = flat::find_archive(source_.file())};
    for (const Table& table : model.tables(slot::kSubgraphs)) {
      module.graphs.push_back(in_graph(module.graphs.size(), [&] { return read_graph(table); }));
    }
    for (const Table& table : model.tables(slot::kMetadata)) {
      const std::string name = table.string(flat::metadata::kName);
      in_context([&] { return "metadata " + quote(name); },
                 [&] {
                   module.metadata.push_back({name, buffer(table.scalar<std::uint32_t>(flat::metadata::kBuffer))});
                 });
    }
    for (const Table& table : model.tables(slot::kSignatures)) {
      module.signatures.push_back(
          {table.string(flat::signature::kKey), table.scalar<std::int32_t>(flat::signature::kGraph),
           read_ports(table, flat::signature::kInputs), read_ports(table, flat::signature::kOutputs)});
    }
    return module;
  }

 private:
  /// Data either lies in the table, or after the flatbuffer at an offset; an offset of 1 is a placeholder.
  Bytes inner_or_outer_data(const Table& table, int data_slot, int offset_slot, int size_slot) const {
    const auto offset = table.scalar<std::uint64_t>(offset_slot);
    const auto size = table.scalar<std::uint64_t>(size_slot);
    if (offset <= 1) return table.bytes(data_slot);
    const Bytes& file = source_.file();
    require(offset <= file.size() && size <= file.size() - offset,
            "the file is truncated: it has {} bytes, and data of {} bytes at offset {}", file.size(), size, offset);
    return file.slice(offset, size);
  }

  Bytes read_buffer(const Table& table) const {
    const Bytes data = inner_or_outer_data(table, flat::buffer::kData, flat::buffer::kOffset, flat::buffer::kSize);
    return data.size() == 0 ? Bytes() : data;
  }

  Bytes buffer(std::uint32_t index) const {
    if (index == 0 && buffers_.empty()) return {};
    require(index < buffers_.size(), "buffer index {} is out of range: the model has {} buffers", index,
            buffers_.size());
    return buffers_[index];
  }

  /// A node that has only what its operator code says.
  static Node read_code(const Table& table) {
    namespace slot = flat::operator_code;
    // Old files fill only the byte; large codes fit only the word; Circle's own are negative in either.
    const auto byte = table.scalar<std::int8_t>(slot::kByteCode);
    const auto word = table.scalar<std::int32_t>(slot::kCode);
    Node node{.op = static_cast<Op>(word < 0 || byte < 0 ? std::min<std::int32_t>(byte, word)
                                                         : std::max<std::int32_t>(byte, word)),
              .version = table.scalar<std::int32_t>(slot::kVersion, 1)};
    if (node.op == Op::CUSTOM) node.custom_name = table.string(slot::kCustomName);
    return node;
  }

  Bytes read_data(const Tensor& tensor, std::uint32_t index) {
    Bytes& data = buffers_[index];
    const std::size_t alignment = std::clamp<std::size_t>(element_size(tensor.type), 1, 8);
    if (reinterpret_cast<std::uintptr_t>(data.data()) % alignment != 0) {
      source_.spend(data.size());
      data = Bytes::copy_of(data.view());
    }
    return data;
  }

  void read_tensor(const Table& table, Tensor& tensor) {
    namespace slot = flat::tensor;
    if (format_ == Format::kCircle) {
      require(table.scalar<std::int8_t>(slot::kStorage) == 0, "compressed weights are not supported");
    } else {
      require(table.scalar<std::uint32_t>(slot::kStorage) == 0, "weights in other files are not supported");
    }
    tensor.type = read_type(table.scalar<std::int8_t>(slot::kType), format_);
    tensor.shape = table.vector<std::int32_t>(slot::kShape);
    tensor.signature = table.vector<std::int32_t>(slot::kSignature);
    if (is_known(tensor.signature)) tensor.signature.clear();
    tensor.is_variable = table.flag(slot::kIsVariable);
    if (const auto quantization = table.table(slot::kQuantization)) {
      tensor.quantization = read_quantization(*quantization, tensor.shape);
      tensor.blocks = read_blocks(*quantization, format_);
    }
    const auto index = table.scalar<std::uint32_t>(slot::kBuffer);
    if (buffer(index).present()) tensor.data = read_data(tensor, index);
    if (const auto sparsity = table.table(slot::kSparsity)) {
      tensor.sparsity = std::make_shared<const Sparsity>(read_sparsity(*sparsity));
      if (!tensor.is_constant()) tensor.data = Bytes(std::vector<std::byte>());
    }
    tensor.annotations.set(FileBuffer{index});
  }

  void read_node(const Table& table, Node& node) {
    namespace slot = flat::op;
    node.inputs = table.vector<TensorId>(slot::kInputs);
    node.outputs = table.vector<TensorId>(slot::kOutputs);
    node.intermediates = table.vector<TensorId>(slot::kIntermediates);
    node.custom_options =
        inner_or_outer_data(table, slot::kCustomOptions, slot::kLargeCustomOffset, slot::kLargeCustomSize);
    require_known_version(node);
    const Operator* declared = find_operator(node);
    // Nothing is known of another operator, so it is never dropped or moved past its like.
    node.has_side_effects = declared == nullptr || declared->has(kSideEffects);
    if (declared != nullptr) node.options = read_options(table, declared->options);
  }

  Graph read_graph(const Table& table) {
    namespace slot = flat::subgraph;
    Graph graph{.name = table.string(slot::kName),
                .inputs = table.vector<TensorId>(slot::kInputs),
                .outputs = table.vector<TensorId>(slot::kOutputs)};
    const auto tensors = table.tables(slot::kTensors);
    graph.tensors.reserve(tensors.size());
    for (const Table& entry : tensors) {
      const TensorId id = graph.add(Tensor{.name = entry.string(flat::tensor::kName)});
      in_context([&] { return describe_tensor(graph, id); }, [&] { read_tensor(entry, graph.tensors[id]); });
    }
    const auto nodes = table.tables(slot::kOperators);
    graph.nodes.reserve(nodes.size());
    for (const Table& entry : nodes) {
      const auto code = entry.scalar<std::uint32_t>(flat::op::kCodeIndex);
      require(code < codes_.size(), "node {}: operator code index {} is out of range: the model has {} codes",
              graph.nodes.size(), code, codes_.size());
      source_.spend(codes_[code].custom_name.size());
      const NodeId id = graph.add(codes_[code]);
      in_context([&] { return describe_node(graph, id); }, [&] { read_node(entry, graph.nodes[id]); });
    }
    mark_empty_constants(graph);
    return graph;
  }

  /// A constant of no elements has no data by which to know it, except that nothing writes it.
  static void mark_empty_constants(Graph& graph) {
    std::vector<bool> written(graph.tensors.size());
    const auto mark = [&](const std::vector<TensorId>& ids) {
      for (const TensorId id : ids) {
        if (id >= 0 && id < graph.tensor_count()) written[id] = true;
      }
    };
    mark(graph.inputs);
    for (const Node& node : graph.nodes) mark(node.outputs);
    for (TensorId id = 0; id < graph.tensor_count(); ++id) {
      Tensor& tensor = graph.tensors[id];
      const bool empty = std::find(tensor.shape.begin(), tensor.shape.end(), 0) != tensor.shape.end();
      if (empty && !written[id] && !tensor.is_constant()) tensor.data = Bytes(std::vector<std::byte>());
    }
  }

  static std::vector<Signature::Port> read_ports(const Table& signature, int slot) {
    std::vector<Signature::Port> ports;
    for (const Table& table : signature.tables(slot)) {
      ports.push_back({table.string(flat::port::kName), table.scalar<TensorId>(flat::port::kTensor)});
    }
    return ports;
  }

  flat::Source source_;
  Format format_;
  std::vector<Bytes> buffers_;
  std::vector<Node> codes_;
};

}  // namespace

std::optional<Format> identify_flat(const Bytes& file) {
  if (file.size() < sizeof(flatbuffers::uoffset_t) + flatbuffers::kFileIdentifierLength) return std::nullopt;
  for (const Format format : {Format::kTflite, Format::kCircle}) {
    if (flatbuffers::BufferHasIdentifier(file.data(), flat::identifier(format))) return format;
  }
  return std::nullopt;
}

Module read_flat(const Bytes& file) {
  const std::optional<Format> format = identify_flat(file);
  require(file.size() > 0, "the file is empty");
  if (!format) refuse_foreign_file(file);
  if (!format) fail("not a TFLite or Circle model: it lacks the identifier TFL3 or CIR0");
  Module module = Reader(file, *format).read();
  validate(module);
  for (Graph& graph : module.graphs) {
    attach_block_scales(graph);
    densify_for_readers(graph);
    flat::unshuffle_weights(graph);
  }
  return module;
}

}  // namespace hone
