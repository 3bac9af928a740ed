#include "backends/cpu/compile/tasks.h"

#include <algorithm>

namespace hone::cpu {
namespace {

/// In vector operations, a few microseconds: below it, moving the data to another core costs more than is gained.
constexpr std::int64_t kLeastTaskCost = 10'000;
/// Tasks of this size are worth cutting again, so that a thread which falls behind holds up the others for less.
constexpr std::int64_t kAmpleTaskCost = 1'000'000;
constexpr int kMostTasksPerThread = 4;

struct Split {
  int images = 1;
  int rows = 1;
  int channels = 1;
};

Split choose_split(const Layer& layer, int threads) {
  if (threads == 1) return {};
  // Each further task fetches the weights again, or prepares the input again.
  const std::int64_t ample = std::max(kAmpleTaskCost, 2 * layer.weight_bytes);
  const std::int64_t per_thread = std::clamp<std::int64_t>(layer.cost / threads / ample, 1, kMostTasksPerThread);
  int wanted = static_cast<int>(std::clamp<std::int64_t>(layer.cost / kLeastTaskCost, 1, threads * per_thread));
  const auto take = [&](int most) {
    const int parts = std::min(wanted, most);
    wanted = divide_up(wanted, parts);
    return parts;
  };
  const int channel_steps = layer.channel_step == 0 ? 1 : divide_up(layer.output.channels, layer.channel_step);
  Split split{.images = take(layer.output.images)};
  if (layer.prefers_channel_split) split.channels = take(channel_steps);
  split.rows = take(divide_up(layer.output.height, layer.row_step));
  if (!layer.prefers_channel_split) split.channels = take(channel_steps);
  return split;
}

/// A share of 0..size that starts at a multiple of `step`.
Interval share_in_steps(int size, int step, int part, int parts) {
  if (parts == 1) return {0, size};
  const Interval steps = share({0, divide_up(size, step)}, part, parts);
  return {steps.begin * step, part + 1 == parts ? size : steps.end * step};
}

}  // namespace

Step schedule(FusedLayer whole, int threads) {
  const Split split = choose_split(whole.layer, threads);
  Step step = std::move(whole.step);
  step.kernel = whole.layer.kernel;
  step.tasks = split.images * split.rows * split.channels;
  step.scratch_bytes = whole.layer.scratch_bytes;
  step.run = [shared = std::make_shared<const FusedLayer>(std::move(whole)), split](const Operands& io, int task,
                                                                                    std::byte* scratch) {
    const FusedLayer& fused = *shared;
    const Layer& layer = fused.layer;
    const Interval channels =
        share_in_steps(layer.output.channels, layer.channel_step, task % split.channels, split.channels);
    const Interval rows =
        share_in_steps(layer.output.height, layer.row_step, task / split.channels % split.rows, split.rows);
    const Interval images = share({0, layer.output.images}, task / split.channels / split.rows, split.images);
    for (int image = images.begin; image < images.end; ++image) {
      layer.run({fused.input_rows(io, image), fused.output_rows(io, image), image, rows, channels, fused.epilogue, io,
                 scratch});
    }
  };
  return step;
}

}  // namespace hone::cpu
