#include "formats/metadata/edge_metadata.h"

#include <algorithm>
#include <map>

#include "formats/flat/table_reader.h"

namespace hone {
namespace {

using flat::Table;

constexpr std::string_view kEntryName = "TFLITE_METADATA";
constexpr const char* kIdentifier = "M001";

// The slots of metadata_schema.fbs. Every field of a model, a subgraph or a tensor is an offset.
enum ModelSlot { kSubgraphs = 3, kParserVersion = 7, kModelSlots };
enum SubgraphSlot { kInputEdges = 2, kOutputEdges, kSubgraphSlots = 10 };
enum EdgeSlot { kEdgeName, kContent = 3, kUnits, kStats, kFiles, kEdgeSlots };
/// Of a Content and of a ProcessUnit.
enum UnionSlot { kUnionKind, kUnionValue };
enum NormalizationSlot { kMeans, kDeviations };
enum FileSlot { kFileName, kFileKind = 2 };
constexpr int kColorSpace = 0;

constexpr std::uint8_t kFeatureContent = 1;
constexpr std::uint8_t kImageContent = 2;
constexpr std::uint8_t kNormalizationUnit = 1;
constexpr std::uint8_t kAxisLabels = 2;

bool is_normalization(const Table& unit) { return unit.scalar<std::uint8_t>(kUnionKind) == kNormalizationUnit; }
bool is_label_file(const Table& file) { return file.scalar<std::uint8_t>(kFileKind) == kAxisLabels; }

std::optional<Table> element_of(const std::optional<Table>& table, int slot, std::size_t index) {
  const std::vector<Table> all = table ? table->tables(slot) : std::vector<Table>();
  return index < all.size() ? std::optional(all[index]) : std::nullopt;
}

/// Calls `use` with the root, if there is one.
template <class Use>
auto with_root(const Bytes& metadata, const Use& use) {
  return in_context([] { return fmt::format("metadata {}", kEntryName); },
                    [&] {
                      if (!metadata.present()) return use(std::optional<Table>());
                      constexpr std::size_t kHeaderBytes = 8;
                      require(metadata.size() >= kHeaderBytes && metadata.text().substr(4, 4) == kIdentifier,
                              "it is not of version {}", kIdentifier);
                      flat::Source source(Bytes::copy_of(metadata.view()));
                      return use(std::optional(Table::root(source)));
                    });
}

/// The old buffer becomes the end of the new one, whose tables point into it for all that stays.
class MetadataEditor {
 public:
  explicit MetadataEditor(const Bytes& old) {
    constexpr std::size_t kAlignment = 16;
    builder_.PreAlign(old.size(), kAlignment);
    if (old.size() > 0) builder_.PushBytes(old.as<std::uint8_t>().data(), old.size());
    old_start_ = builder_.GetSize();
  }

  Bytes edit(const std::optional<Table>& root, const Graph& graph, const std::vector<EdgeEdit>& inputs,
             const std::vector<EdgeEdit>& outputs) {
    const std::optional<Table> first = element_of(root, kSubgraphs, 0);
    Fields lists;
    for (const int slot : {kInputEdges, kOutputEdges}) {
      const std::vector<TensorId>& ids = slot == kInputEdges ? graph.inputs : graph.outputs;
      const std::vector<Table> old = first ? first->tables(slot) : std::vector<Table>();
      std::vector<Offset> edges;
      for (const EdgeEdit& change : slot == kInputEdges ? inputs : outputs) {
        edges.push_back(edge(change.source < old.size() ? std::optional(old[change.source]) : std::nullopt,
                             graph.tensors[ids[edges.size()]].name, change));
      }
      lists[slot] = builder_.CreateVector(edges).Union();
    }
    const Offset subgraph = table(first, kSubgraphSlots, lists);
    const auto is_first = [&](const Table& other) { return other.position() == first->position(); };
    Fields fields = {{kSubgraphs, list(subgraph, root, kSubgraphs, is_first)}};
    if (!root) fields[kParserVersion] = builder_.CreateString("1.0.0").Union();
    builder_.Finish(table(root, kModelSlots, fields), kIdentifier);
    return Bytes::copy_of(std::as_bytes(std::span(builder_.GetBufferPointer(), builder_.GetSize())));
  }

 private:
  using Offset = flatbuffers::Offset<void>;
  /// A null offset leaves the field out.
  using Fields = std::map<int, Offset>;

  Offset old_at(std::size_t position) const { return {static_cast<flatbuffers::uoffset_t>(old_start_ - position)}; }

  Offset table(const std::optional<Table>& old, int slots, Fields fields) {
    for (int slot = 0; old && slot < slots; ++slot) {
      if (old->has(slot)) fields.emplace(slot, old_at(old->target_of(slot)));
    }
    return with_kind(0, 0, fields);
  }

  /// A kind of 0 is left out, as the default.
  Offset with_kind(int slot, std::uint8_t kind, const Fields& fields) {
    const flatbuffers::uoffset_t start = builder_.StartTable();
    for (const auto& [index, offset] : fields) builder_.AddOffset(flat::field(index), offset);
    builder_.AddElement<std::uint8_t>(flat::field(slot), kind, 0);
    return {builder_.EndTable(start)};
  }

  template <class Test>
  Offset list(Offset first, const std::optional<Table>& old, int slot, const Test& is_replaced) {
    std::vector<Offset> all = {first};
    for (const Table& element : old ? old->tables(slot) : std::vector<Table>()) {
      if (!is_replaced(element)) all.push_back(old_at(element.position()));
    }
    return builder_.CreateVector(all).Union();
  }

  Offset edge(const std::optional<Table>& old, const std::string& name, const EdgeEdit& change) {
    Fields fields;
    if (!old) fields[kEdgeName] = builder_.CreateString(name).Union();
    if (change.picture) {
      const Offset image = with_kind(kColorSpace, static_cast<std::uint8_t>(change.picture->colors), {});
      fields[kContent] = with_kind(kUnionKind, kImageContent, {{kUnionValue, image}});
      const Offset values = with_kind(0, 0,
                                      {{kMeans, builder_.CreateVector(change.picture->mean).Union()},
                                       {kDeviations, builder_.CreateVector(change.picture->deviation).Union()}});
      fields[kUnits] =
          list(with_kind(kUnionKind, kNormalizationUnit, {{kUnionValue, values}}), old, kUnits, is_normalization);
    } else if (!old) {
      fields[kContent] = with_kind(kUnionKind, kFeatureContent, {{kUnionValue, with_kind(0, 0, {})}});
    }
    if (!change.label_file.empty()) {
      const Offset file =
          with_kind(kFileKind, kAxisLabels, {{kFileName, builder_.CreateString(change.label_file).Union()}});
      fields[kFiles] = list(file, old, kFiles, is_label_file);
    }
    if (change.picture || change.drops_range) fields[kStats] = Offset();
    return table(old, kEdgeSlots, fields);
  }

  flatbuffers::FlatBufferBuilder builder_;
  /// Counted from the end, as the builder does.
  std::size_t old_start_ = 0;
};

}  // namespace

Bytes find_edge_metadata(const Module& module) {
  const auto entry = std::ranges::find(module.metadata, kEntryName, &Metadata::name);
  return entry != module.metadata.end() ? entry->data : Bytes();
}

std::optional<PictureMetadata> read_picture_metadata(const Bytes& metadata, std::size_t input) {
  return with_root(metadata, [&](const std::optional<Table>& root) -> std::optional<PictureMetadata> {
    const std::optional<Table> edge = element_of(element_of(root, kSubgraphs, 0), kInputEdges, input);
    for (const Table& unit : edge ? edge->tables(kUnits) : std::vector<Table>()) {
      const std::optional<Table> values = is_normalization(unit) ? unit.table(kUnionValue) : std::nullopt;
      if (!values) continue;
      PictureMetadata picture{values->vector<float>(kMeans), values->vector<float>(kDeviations)};
      const std::optional<Table> content = edge->table(kContent);
      if (content && content->scalar<std::uint8_t>(kUnionKind) == kImageContent && content->has(kUnionValue))
        picture.colors =
            static_cast<PictureMetadata::Colors>(content->table(kUnionValue)->scalar<std::int8_t>(kColorSpace));
      return picture;
    }
    return std::nullopt;
  });
}

std::string read_label_file(const Bytes& metadata, std::size_t output) {
  return with_root(metadata, [&](const std::optional<Table>& root) {
    const std::optional<Table> edge = element_of(element_of(root, kSubgraphs, 0), kOutputEdges, output);
    const std::vector<Table> files = edge ? edge->tables(kFiles) : std::vector<Table>();
    const auto found = std::ranges::find_if(files, is_label_file);
    return found != files.end() ? found->string(kFileName) : std::string();
  });
}

std::vector<EdgeEdit> unchanged_edges(std::size_t count) {
  std::vector<EdgeEdit> edits(count);
  for (std::size_t position = 0; position < count; ++position) edits[position].source = position;
  return edits;
}

void edit_edge_metadata(Module& module, const std::vector<EdgeEdit>& inputs, const std::vector<EdgeEdit>& outputs) {
  const Bytes old = find_edge_metadata(module);
  const Bytes made = with_root(old, [&](const std::optional<Table>& root) {
    return MetadataEditor(old).edit(root, module.main(), inputs, outputs);
  });
  std::erase_if(module.metadata, [](const Metadata& entry) { return entry.name == kEntryName; });
  module.metadata.push_back({std::string(kEntryName), made});
}

}  // namespace hone
