#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hone::text {

/// A chat format's markup, and between it what users wrote, in which no control token counts.
class MarkedText {
 public:
  MarkedText& markup(std::string_view part) { return add(part, true); }
  MarkedText& plain(std::string_view part) { return add(part, false); }

  std::string_view text() const { return text_; }
  bool is_markup(std::size_t start, std::size_t size) const {
    for (std::size_t at = start; at < start + size; ++at) {
      if (!is_markup_[at]) return false;
    }
    return true;
  }

 private:
  MarkedText& add(std::string_view part, bool is_markup) {
    text_ += part;
    is_markup_.resize(text_.size(), is_markup);
    return *this;
  }

  std::string text_;
  std::vector<bool> is_markup_;
};

}  // namespace hone::text
