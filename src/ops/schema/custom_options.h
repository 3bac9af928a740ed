#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "graph/graph.h"

namespace hone {

/// A custom operator's options, where they are a FlexBuffers map.
class CustomOptions {
 public:
  /// Fails if they are not.
  explicit CustomOptions(const Node& node);

  /// A number or a truth value. Fails if the key has another type, or is missing and has no `absent` value.
  double number(const char* key, std::optional<double> absent = std::nullopt) const;
  /// These fail if the key is missing or has another type.
  std::vector<std::int32_t> integers(const char* key) const;
  std::string text(const char* key) const;

 private:
  /// A copy is aligned, which the verifier needs.
  std::vector<std::uint8_t> bytes_;
};

}  // namespace hone
