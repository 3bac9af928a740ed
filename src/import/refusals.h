#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/check.h"
#include "base/text.h"

namespace hone {

/// The nodes that an importer cannot translate, so that one error can list them all.
class Refusals {
 public:
  void add(std::string_view node, std::string_view op, std::string_view reason) {
    nodes_[fmt::format("({}): {}", printable(op), reason)].push_back(quote(node));
  }

  bool empty() const { return nodes_.empty(); }

  /// One for each reason.
  std::vector<std::string> lines() const {
    std::vector<std::string> lines;
    lines.reserve(nodes_.size());
    for (const auto& [reason, names] : nodes_)
      lines.push_back(fmt::format("node{} {} {}", names.size() > 1 ? "s" : "", join(names, ", "), reason));
    return lines;
  }

  void fail_if_any() const {
    if (!empty()) fail("{}", join(lines(), "\n  "));
  }

 private:
  std::map<std::string, std::vector<std::string>> nodes_;
};

}  // namespace hone
