// FlatBuffers tables without generated code: each field is verified as it is read.
#pragma once

#include <flatbuffers/flatbuffers.h>

#include <cstring>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/check.h"
#include "formats/flat/schema.h"

namespace hone::flat {

/// The file that tables are read from.
class Source {
 public:
  explicit Source(Bytes file);

  const Bytes& file() const { return file_; }
  const std::uint8_t* start() const { return file_.as<std::uint8_t>().data(); }
  flatbuffers::Verifier& verifier() { return verifier_; }

  /// Fails, as a damaged file, unless `verified`.
  static void check(bool verified);
  /// Counts bytes that are copied out. Tables may share strings and vectors, so without a limit a small file could
  /// unfold to any size.
  void spend(std::size_t bytes);

 private:
  Bytes file_;
  flatbuffers::Verifier verifier_;
  std::size_t budget_;
};

class Table {
 public:
  static Table root(Source& source);

  bool has(int slot) const { return table_->CheckField(field(slot)); }

  template <class T>
  T scalar(int slot, T absent = {}) const {
    // Files in the wild misalign their 8-byte fields, so every value is copied out.
    Source::check(table_->VerifyField<T>(source_->verifier(), field(slot), 1));
    if (has(slot)) std::memcpy(&absent, table_->GetAddressOf(field(slot)), sizeof(T));
    return absent;
  }
  bool flag(int slot, bool absent = false) const { return scalar<std::uint8_t>(slot, absent ? 1 : 0) != 0; }

  template <class T>
  std::vector<T> vector(int slot) const {
    const Bytes stored = elements(slot, sizeof(T));
    source_->spend(stored.size());
    std::vector<T> values(stored.size() / sizeof(T));
    if (!values.empty()) std::memcpy(values.data(), stored.data(), stored.size());
    return values;
  }

  std::string string(int slot) const;
  /// A vector of bytes, not copied; not present if the field is absent.
  Bytes bytes(int slot) const { return elements(slot, 1); }
  std::optional<Table> table(int slot) const;
  std::vector<Table> tables(int slot) const;

  /// Where in the file the table is, and what a field of it points to, for a new file that has this one at its end.
  std::size_t position() const { return reinterpret_cast<const std::uint8_t*>(table_) - source_->start(); }
  std::size_t target_of(int slot) const { return follow(*source_, position_of(slot)); }

 private:
  Table(Source& source, std::size_t position);
  /// Where the offset at `position` points.
  static std::size_t follow(Source& source, std::size_t position);
  std::size_t position_of(int slot) const;
  Bytes elements(int slot, std::size_t element_size) const;

  Source* source_;
  const flatbuffers::Table* table_;
};

}  // namespace hone::flat
