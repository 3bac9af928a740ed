// A regular expression over valid UTF-8, on PCRE2. Threads may share one.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

namespace hone::text {

class Pattern {
 public:
  /// In Oniguruma's dialect, which tokenizer.json has.
  explicit Pattern(std::string_view source);

  /// The first match from `start` on, which is not empty.
  std::optional<std::string_view> find(std::string_view text, std::size_t start = 0) const;

 private:
  std::shared_ptr<void> code_;
};

}  // namespace hone::text
