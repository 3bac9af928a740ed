// A file is named by the fingerprint of its key. It holds a line with the fingerprint of key and content together, and
// then the content.

#include "backends/opencl/disk_cache.h"

#include "base/check.h"
#include "base/fingerprint.h"
#include "base/platform/file.h"
#include "base/platform/utf8_names.h"

namespace hone::opencl {
namespace {

std::string digest(std::string_view key, std::string_view content = {}) {
  const std::string whole = fmt::format("hone opencl 1\n{}\n{}", key, content);
  return fmt::format("{:016x}", fingerprint64(std::as_bytes(std::span(whole))));
}

std::optional<std::filesystem::path> path_of(std::string_view kind, std::string_view key) {
  for (const auto& [variable, below] :
       {std::pair{"HONE_CACHE_DIR", "opencl"}, std::pair{"XDG_CACHE_HOME", "hone/opencl"},
        std::pair{"HOME", ".cache/hone/opencl"}}) {
    const std::string folder = environment_variable(variable);
    if (!folder.empty()) return utf8_path(folder) / below / fmt::format("{}.{}", digest(key), kind);
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> read_cached(std::string_view kind, std::string_view key) {
  const auto path = path_of(kind, key);
  if (!path) return std::nullopt;
  try {
    const Bytes file = map_file(*path);
    const std::string_view text(file.as<char>().data(), file.size());
    const std::size_t end = text.find('\n');
    if (end == std::string_view::npos || text.substr(0, end) != digest(key, text.substr(end + 1))) return std::nullopt;
    return std::string(text.substr(end + 1));
  } catch (const Error&) {
    return std::nullopt;
  }
}

void write_cached(std::string_view kind, std::string_view key, std::string_view content) {
  const auto path = path_of(kind, key);
  if (!path) return;
  const std::string text = fmt::format("{}\n{}", digest(key, content), content);
  try {
    std::filesystem::create_directories(path->parent_path());
    write_file(*path, std::as_bytes(std::span(text)));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next process makes it again.
  }
}

}  // namespace hone::opencl
