#pragma once

#include "base/bytes.h"
#include "hone/types.h"

namespace hone {

/// On a tensor that has `blocks`: the data of its scale tensor, which is no operand and so does not follow a node that
/// is copied into another graph.
struct BlockScales {
  DataType type;
  Bytes data;
};

}  // namespace hone
