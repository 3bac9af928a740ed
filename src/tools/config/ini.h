// INI files, with the place of every key for messages.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace hone::tools {

struct IniEntry {
  std::string key;
  std::string value;
  /// "build.cfg:14"
  std::string place;
};

struct IniSection {
  std::string name;
  /// Of its first heading.
  std::string place;
  std::vector<IniEntry> entries;

  const IniEntry* find(std::string_view key) const;
};

/// The sections that have keys. Those of one name are joined. Fails on a key that is set twice.
std::vector<IniSection> read_ini(const std::filesystem::path& path);

}  // namespace hone::tools
