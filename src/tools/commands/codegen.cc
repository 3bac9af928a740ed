#include "tools/commands/codegen.h"

#include "base/parse_number.h"
#include "base/platform/file.h"
#include "base/split_list.h"
#include "base/text.h"
#include "tools/commands/json.h"
#include "tools/package/package.h"
#include "tools/text/console.h"
#include "tools/text/file_names.h"

namespace hone::tools {
namespace {

void require_generated(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return;
  // A project may have put its licence first, or changed the line ends.
  constexpr std::size_t kHeadBytes = 4096;
  const Bytes file = map_file(path);
  require(file.size() == 0 ||
              file.text().substr(0, kHeadBytes).find(trimmed(codegen::kCodeNotice)) != std::string_view::npos,
          "{}: cannot write: it exists, and 'hone codegen' did not write it; choose another folder or --prefix",
          path.string());
}

}  // namespace

std::size_t parse_byte_count(const std::string& text) {
  std::string_view rest = text;
  const auto count = take_number<std::uint32_t>(rest);
  const std::string unit = to_lower(rest);
  for (const auto& [letter, bits] : {std::pair<std::string, int>("", 0), {"k", 10}, {"m", 20}}) {
    if (count && (unit == letter || unit == letter + "b")) return std::size_t{*count} << bits;
  }
  fail("{} is no number of bytes, such as 40000 or 64K", quote(text));
}

void run_codegen(const CodegenRequest& request) {
  const codegen::Code code =
      codegen::generate_c(with_warnings(open_path(request.model, request.import)), request.options);
  make_folder(request.folder);
  const std::filesystem::path header = request.folder / (request.options.prefix + ".h");
  const std::filesystem::path source = request.folder / (request.options.prefix + ".c");
  require_generated(header);
  require_generated(source);
  // In this order, a kill in between leaves a source that refuses the earlier header.
  write_file(source, std::as_bytes(std::span(code.source)));
  write_file(header, std::as_bytes(std::span(code.header)));
  if (request.as_json) return print_result(format_json(code, header, source));
  print_result(fmt::format(
      "codegen: {} and {}\n  RAM    {} bytes, with the inputs and outputs\n  flash  about {} bytes, of which {} are "
      "weights\n",
      printable(header.string()), printable(source.string()), code.ram_bytes, code.flash_bytes, code.weight_bytes));
}

}  // namespace hone::tools
