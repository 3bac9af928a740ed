#pragma once

#include <stdexcept>

#include "hone/export.h"

namespace hone {

/// What Hone throws for bad input. The message names the file, node or key, and the cause.
class HONE_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace hone
