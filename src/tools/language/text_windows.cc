#include "tools/language/text_windows.h"

#include <algorithm>

#include "base/check.h"
#include "formats/text/text_file.h"

namespace hone::tools {

language::Windows read_windows(const std::filesystem::path& path, const Tokenizer& tokenizer, std::size_t size) {
  const std::string text = read_text(path);
  return in_context([&] { return path.string(); },
                    [&] {
                      const std::vector<std::int32_t> tokens = tokenizer.encode_prompt(text);
                      const std::vector<std::int32_t> first = tokenizer.encode_prompt("");
                      size = std::min(size, tokens.size());
                      require(size >= 2, "it has {} tokens, and needs 2 or more", size);
                      language::Windows windows;
                      for (std::span rest(tokens); rest.size() >= size; rest = rest.subspan(size))
                        std::ranges::copy(first, windows.emplace_back(rest.begin(), rest.first(size).end()).begin());
                      return windows;
                    });
}

}  // namespace hone::tools
