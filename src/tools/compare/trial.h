// Running a model in order to judge it: on given or drawn inputs, repeatably, and for a bounded time.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "hone/engine.h"
#include "quantize/samples.h"
#include "runtime/program.h"
#include "tools/compare/matching.h"

namespace hone::tools {

using Seconds = std::chrono::duration<double>;

struct TrialOptions {
  EngineOptions engine;
  /// For one run of a model that has a WHILE. Past it, the run fails.
  std::optional<Seconds> loop_limit;
};

/// Its random operators draw the same numbers as those of any other trial.
class Trial {
 public:
  /// The module is copied. `read` are the tensors that run() returns.
  Trial(const Entry& entry, std::vector<TensorId> read, TrialOptions options);

  /// Adds an input, which the readers of the tensor get in its place. The tensor is still computed.
  void cut(TensorId id);

  /// Each input is brought to the model's type, quantisation, layout and scale of pixels. The results last until the
  /// next run.
  std::vector<Tensor> run(std::span<const Tensor> inputs);

 private:
  Graph& graph() { return module_->graphs[index_]; }

  std::shared_ptr<Module> module_;
  int index_;
  std::vector<TensorId> read_;
  TrialOptions options_;
  Session session_;
  Shapes shapes_;
  std::unique_ptr<Program> program_;
};

/// Runs a program of the session once. If its model has a WHILE, the run fails past the limit.
void run_within(std::optional<Seconds> loop_limit, Program& program, const Session& session);

/// A loop need not end on drawn inputs; one that does is far shorter than this.
inline constexpr Seconds kDrawnLoopLimit{3};

/// A few seeded samples on which `entry` runs, with finite outputs if any gives those. Open axes get the first of
/// several usual sizes that works, and integers are small. Fails, with the first reason, if the model runs on none.
/// Where `other` fixes a size that `entry` leaves open, or quantises an input, the samples suit it too.
Samples draw_samples(const Entry& entry, const EngineOptions& engine, const Entry* other = nullptr);

/// The real values of a constant; for a complex one, both parts of each.
std::vector<double> values_of(const Tensor& tensor);

bool all_finite(std::span<const Tensor> tensors);

}  // namespace hone::tools
