#include "tools/one_compat/config/task.h"

#include <algorithm>

#include "base/platform/file.h"

namespace hone::tools {
namespace {

std::string resolve(const std::filesystem::path& path) {
  std::error_code ignored;
  const std::filesystem::path full = std::filesystem::weakly_canonical(std::filesystem::absolute(path), ignored);
  return full.has_filename() ? full : full.parent_path();
}

}  // namespace

void PlannedFiles::add(const std::filesystem::path& path) { paths_.push_back(resolve(path)); }

void PlannedFiles::add_prefix(const std::filesystem::path& prefix) { prefixes_.push_back(resolve(prefix)); }

bool PlannedFiles::has(const std::filesystem::path& path) const {
  const std::string name = resolve(path);
  return std::ranges::count(paths_, name) > 0 ||
         std::ranges::any_of(prefixes_, [&](const std::string& prefix) { return name.starts_with(prefix); });
}

void PlannedFiles::check_input(const std::filesystem::path& path) const {
  std::error_code ignored;
  if (!has(path) && !std::filesystem::is_directory(path, ignored)) map_file(path);
}

OptionList Task::options() {
  OptionList options = own_options();
  options.push_back(switch_option("verbose", "No effect: all is said anyway", {}, 'V'));
  return options;
}

}  // namespace hone::tools
