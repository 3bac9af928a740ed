// INI files, with the place of every key for messages.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hone::tools {

struct IniEntry {
  std::string key;
  std::string value;
  /// "build.cfg:14"; empty for a flag.
  std::string place;
};

struct IniSection {
  std::string name;
  /// Of its first heading.
  std::string place;
  std::vector<IniEntry> entries;

  /// As in ONE's template of a config, a key with no value is not set.
  const IniEntry* find(std::string_view key) const;
  /// Empty if it is not set.
  std::string value_of(std::string_view key) const;
  /// In place of one with its key.
  void set(const IniEntry& entry);
};

/// A key ends at the first `=` or `:`, or else at the last `=`.
enum class IniKeys { kPlain, kMayHoldColons };

/// The sections that have keys. Those of one name are joined. Fails on a key that is set twice.
std::vector<IniSection> read_ini(const std::filesystem::path& path, IniKeys keys = IniKeys::kPlain);

const IniSection* find_section(std::span<const IniSection> sections, std::string_view name);

/// Fails on a section of any other name.
void check_section_names(std::span<const IniSection> sections, const std::vector<std::string_view>& names);

}  // namespace hone::tools
