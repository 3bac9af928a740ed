// The blocks of GGUF files, of which Circle has the simple ones too.
#pragma once

#include "ops/reference/coded_matrix.h"

namespace hone {

struct GgmlFormat {
  DataType type;
  BlockCoding coding;
  /// Fills a row that has its sizes already.
  void (*decode)(const std::uint8_t* blocks, CodedRow& row);
};

const GgmlFormat& ggml_format(DataType type);

}  // namespace hone
