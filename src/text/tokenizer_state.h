#pragma once

#include "hone/text.h"
#include "text/encoder.h"

namespace hone {

struct Tokenizer::State : text::Encoder {
  using Encoder::Encoder;
};

}  // namespace hone
