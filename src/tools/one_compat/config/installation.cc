#include "tools/one_compat/config/installation.h"

#include <algorithm>

#include "base/check.h"
#include "base/platform/process.h"
#include "base/split_list.h"
#include "base/text.h"
#include "formats/text/text_file.h"

namespace hone::tools {

namespace fs = std::filesystem;

namespace {

fs::path own_folder() { return own_program().parent_path(); }

void check_plain_name(const std::string& name) {
  require(name.find('/') == std::string::npos, "{} must be a name, not a path", quote(name));
}

}  // namespace

fs::path installed_file(const std::string& folder, const std::string& name) {
  check_plain_name(name);
  return own_folder().parent_path() / folder / name;
}

fs::path find_program(const std::string& name, const std::string& search_path) {
  check_plain_name(name);
  const fs::path backends = own_folder().parent_path() / "backends";
  std::error_code ignored;
  std::vector<fs::path> folders;
  for (const auto& entry :
       fs::recursive_directory_iterator(backends, fs::directory_options::skip_permission_denied, ignored)) {
    // The walk does not follow links, which could go round; an installation that is linked here has its `bin`.
    if (entry.is_directory(ignored)) folders.insert(folders.end(), {entry.path(), entry.path() / "bin"});
  }
  std::ranges::sort(folders);
  folders.insert(folders.begin(), {own_folder(), backends});
  for (const std::string& folder : split_list(search_path, ':')) folders.emplace_back(folder);
  for (const fs::path& folder : folders) {
    fs::path program = folder / name;
    if (fs::is_regular_file(program, ignored) && is_executable(program)) return program;
  }
  fail("there is no program {} in {}, under {} or on the PATH", quote(name), own_folder().string(), backends.string());
}

std::string backend_of_target(const std::string& target) {
  const fs::path file = installed_file("target", target + ".ini");
  for (const std::string& line : read_lines(file)) {
    const std::vector<std::string> parts = split_fields(line, '=');
    if (parts.size() == 2 && parts[0] == "BACKEND" && !parts[1].empty()) return parts[1];
  }
  fail("{}: it has no line BACKEND=NAME", file.string());
}

void run_program(const fs::path& program, std::span<const std::string> arguments) {
  const auto [signal, status] = start_program(program, arguments);
  // As shells report it.
  if (signal != 0)
    throw ProgramFailed(fmt::format("{} was ended by signal {}", program.string(), signal), 128 + signal);
  if (status != 0) throw ProgramFailed(fmt::format("{} failed with status {}", program.string(), status), status);
}

}  // namespace hone::tools
