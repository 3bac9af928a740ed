#include "codegen/codegen.h"

#include <algorithm>

#include "base/text.h"
#include "codegen/arena.h"
#include "codegen/lowering.h"
#include "codegen/source.h"
#include "graph/file_watch.h"

namespace hone::codegen {

void check_prefix(const std::string& prefix) {
  const std::string lower = to_lower(prefix);
  const auto is_letter = [](char letter) { return letter >= 'a' && letter <= 'z'; };
  const auto fits = [&](char letter) { return is_letter(letter) || letter == '_' || (letter >= '0' && letter <= '9'); };
  require(!lower.empty() && is_letter(lower[0]) && std::ranges::all_of(lower, fits),
          "the prefix {} must be a letter, and then letters, digits or '_'", quote(prefix));
  for (const char* header : {"math", "stddef", "stdint", "string"})
    require(lower != header, "with the prefix {}, the header would hide <{}.h>", quote(prefix), header);
}

Code generate_c(const Module& module, const CodeOptions& options) {
  check_prefix(options.prefix);
  const FileWatch files(module);
  Code code = in_module(module, [&] {
    Lowered lowered = lower(module, options.keep_inputs);
    const Arena arena = plan_arena(lowered, options.max_ram.value_or(0));
    require(!options.max_ram || arena.size <= *options.max_ram,
            "it does not fit into {} bytes of RAM; the least that Hone can do is {}", options.max_ram.value_or(0),
            arena.size);
    return write_c(std::move(lowered), arena, options);
  });
  files.check();
  return code;
}

}  // namespace hone::codegen
