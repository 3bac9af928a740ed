#include "graph/op_code.h"

#include <fmt/core.h>

namespace hone {

std::string op_name(Op code) {
  switch (code) {
#define HONE_CASE(name, number) \
  case Op::name:                \
    return #name;
    HONE_OP_CODES(HONE_CASE)
#undef HONE_CASE
  }
  return fmt::format("BUILTIN_{}", static_cast<int>(code));
}

}  // namespace hone
