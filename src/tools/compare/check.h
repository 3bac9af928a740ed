// The proof that a rewrite kept a model's answers.
#pragma once

#include <string>

#include "graph/module.h"
#include "hone/engine.h"
#include "quantize/samples.h"

namespace hone::tools {

struct Checked {
  /// For the report: how far the outputs moved, and on what.
  std::string summary;
  /// Why a graph could not be checked; empty if all were.
  std::string obstacle;
};

/// Runs the main graph of both on `data`, or on drawn inputs if there is none, and those of other signatures on drawn
/// inputs. Fails if the answers moved by more than rounding explains, and names the first tensor that departs.
Checked check_answers(const Module& before, const Module& after, const Samples& data, const EngineOptions& engine);

}  // namespace hone::tools
