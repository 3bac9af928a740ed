#include "tools/text/file_names.h"

#include <fmt/core.h>

#include <cctype>
#include <set>

#include "base/check.h"
#include "base/text.h"

namespace hone::tools {
namespace {

/// Leaves room for a number and an extension in the 255 bytes that file systems allow.
constexpr std::size_t kMaxLength = 200;

std::string safe_file_name(const std::string& name) {
  std::string result = name.empty() ? "output" : name.substr(0, kMaxLength);
  for (char& letter : result) {
    const bool is_inner_mark = (letter == '.' || letter == '-') && &letter != result.data();
    if (std::isalnum(static_cast<unsigned char>(letter)) == 0 && !is_inner_mark) letter = '_';
  }
  return result;
}

}  // namespace

std::vector<std::string> safe_file_names(std::span<const std::string> names) {
  std::vector<std::string> results;
  std::set<std::string> taken;
  for (const std::string& name : names) {
    const std::string stem = safe_file_name(name);
    std::string result = stem;
    for (int number = 2; !taken.insert(to_lower(result)).second; ++number) result = fmt::format("{}_{}", stem, number);
    results.push_back(result);
  }
  return results;
}

void check_folder_of(const std::filesystem::path& path) {
  std::error_code ignored;
  require(!path.has_parent_path() || std::filesystem::is_directory(path.parent_path(), ignored),
          "{}: cannot write: there is no folder {}", path.string(), quote(path.parent_path().string()));
}

void check_can_make_folder(const std::filesystem::path& folder) {
  std::error_code ignored;
  std::filesystem::path above;
  for (const std::filesystem::path& name : folder) {
    above /= name;
    require(!std::filesystem::exists(above, ignored) || std::filesystem::is_directory(above, ignored),
            "{}: cannot make the folder: {} is a file", folder.string(), quote(above.string()));
  }
}

void make_folder(const std::filesystem::path& folder) {
  std::error_code error;
  if (!folder.empty()) std::filesystem::create_directories(folder, error);
  require(!error, "{}: cannot make the folder: {}", folder.string(), error.message());
}

}  // namespace hone::tools
