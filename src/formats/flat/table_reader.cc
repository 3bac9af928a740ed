#include "formats/flat/table_reader.h"

#include <algorithm>
#include <limits>

namespace hone::flat {
namespace {

/// Room for files that share every shape and name.
constexpr std::size_t kUnfoldingFactor = 16;
constexpr std::size_t kUnfoldingAllowance = std::size_t{1} << 20;
/// What a table costs, at the least, once it is a tensor or a node.
constexpr std::size_t kTableCost = 32;

flatbuffers::Verifier make_verifier(const Bytes& file) {
  // Weights may follow the flatbuffer, which itself cannot pass 2 GiB.
  const std::size_t size = std::min<std::size_t>(file.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  return flatbuffers::Verifier(file.as<std::uint8_t>().data(), size,
                               {.max_tables = std::numeric_limits<flatbuffers::uoffset_t>::max()});
}

}  // namespace

Source::Source(Bytes file)
    : file_(std::move(file)),
      verifier_(make_verifier(file_)),
      budget_(file_.size() * kUnfoldingFactor + kUnfoldingAllowance) {}

void Source::check(bool verified) { require(verified, "the file is truncated or damaged: an offset leads outside it"); }

void Source::spend(std::size_t bytes) {
  require(bytes <= budget_, "the file is damaged: its tables unfold to more than {} times its size", kUnfoldingFactor);
  budget_ -= bytes;
}

Table Table::root(Source& source) { return {source, follow(source, 0)}; }

Table::Table(Source& source, std::size_t position)
    : source_(&source), table_(reinterpret_cast<const flatbuffers::Table*>(source.start() + position)) {
  Source::check(table_->VerifyTableStart(source.verifier()) && source.verifier().EndTable());
  source.spend(kTableCost);
}

std::size_t Table::follow(Source& source, std::size_t position) {
  const flatbuffers::uoffset_t offset = source.verifier().VerifyOffset(position);
  Source::check(offset != 0);
  return position + offset;
}

std::size_t Table::position_of(int slot) const {
  return static_cast<std::size_t>(table_->GetAddressOf(field(slot)) - source_->start());
}

Bytes Table::elements(int slot, std::size_t element_size) const {
  if (!has(slot)) return {};
  const std::size_t position = follow(*source_, position_of(slot));
  std::size_t end = 0;
  Source::check(source_->verifier().VerifyVectorOrString(source_->start() + position, element_size, &end));
  const std::size_t first = position + sizeof(flatbuffers::uoffset_t);
  return source_->file().slice(first, end - first);
}

std::string Table::string(int slot) const {
  const std::vector<char> letters = vector<char>(slot);
  return {letters.begin(), letters.end()};
}

std::optional<Table> Table::table(int slot) const {
  if (!has(slot)) return std::nullopt;
  return Table(*source_, follow(*source_, position_of(slot)));
}

std::vector<Table> Table::tables(int slot) const {
  const Bytes offsets = elements(slot, sizeof(flatbuffers::uoffset_t));
  std::vector<Table> result;
  for (std::size_t entry = 0; entry < offsets.size(); entry += sizeof(flatbuffers::uoffset_t)) {
    const auto position = static_cast<std::size_t>(offsets.data() - source_->file().data()) + entry;
    result.push_back({*source_, follow(*source_, position)});
  }
  return result;
}

}  // namespace hone::flat
