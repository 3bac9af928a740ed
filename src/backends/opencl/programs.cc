#include "backends/opencl/programs.h"

#include <algorithm>
#include <array>

#include "base/check.h"

namespace hone::opencl {
namespace {

struct File {
  std::string_view kernel;
  std::string_view text;
  std::string_view helpers;
};

// clang-format off
constexpr std::string_view kCommon =
#include "embedded/common.cl.inc"
;
constexpr std::string_view kTile =
#include "embedded/tile.cl.inc"
;
constexpr std::array kFiles = {
    File{"blend",
#include "embedded/blend.cl.inc"
    },
    File{"convolve",
#include "embedded/convolve.cl.inc"
    , kTile},
    File{"depthwise",
#include "embedded/depthwise.cl.inc"
    },
    File{"gather",
#include "embedded/gather.cl.inc"
    },
    File{"map",
#include "embedded/map.cl.inc"
    },
    File{"multiply",
#include "embedded/multiply.cl.inc"
    , kTile},
    File{"normalize_lines",
#include "embedded/normalize_lines.cl.inc"
    },
    File{"plain",
#include "embedded/plain.cl.inc"
    },
    File{"pool",
#include "embedded/pool.cl.inc"
    },
    File{"reduce",
#include "embedded/reduce.cl.inc"
    },
    File{"reformat",
#include "embedded/reformat.cl.inc"
    },
};
// clang-format on

}  // namespace

std::string program_source(std::string_view kernel, const Macros& macros, std::string_view prelude) {
  const auto file = std::ranges::find(kFiles, kernel, &File::kernel);
  require(file != kFiles.end(), "there is no OpenCL kernel '{}'", kernel);
  std::string source;
  for (const auto& [name, value] : macros) source += fmt::format("#define {} {}\n", name, value);
  return fmt::format("{}{}\n{}{}{}", source, prelude, kCommon, file->helpers, file->text);
}

}  // namespace hone::opencl
