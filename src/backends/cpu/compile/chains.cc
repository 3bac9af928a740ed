#include "backends/cpu/compile/chains.h"

#include <algorithm>
#include <array>
#include <span>

#include "backends/cpu/compile/tasks.h"

namespace hone::cpu {
namespace {

/// A smaller tensor stays in the second cache as it is.
constexpr std::int64_t kLeastRingedBytes = 384 << 10;
/// The weights and rings of a chain, all of which every band passes over.
constexpr std::int64_t kMostChainBytes = 448 << 10;
/// Threads share out the last layer's rows, and each computes for itself the earlier rows that two of them need.
constexpr double kMostRepeatedWork = 0.1;
/// With fewer pixels in a band, its calls and the weights' way into the first cache would show.
constexpr int kLeastBandPixels = 192;

using Path = std::span<FusedLayer>;

std::int64_t image_bytes(const Frame& frame) { return frame.row_bytes() * frame.height; }

int band_rows(const Layer& layer) {
  const int rows = std::max(layer.least_rows, divide_up(kLeastBandPixels, layer.output.width));
  return std::min(round_up(rows, layer.row_step), layer.output.height);
}

/// A whole number of bands, so that none wraps round.
int ring_rows(const Layer& writer, const Layer& reader) {
  const int band = band_rows(writer);
  const std::int64_t rows = std::int64_t{reader.rows->needs({0, band_rows(reader)}).size()} + band - 1;
  return static_cast<int>(std::min<std::int64_t>(round_up<std::int64_t>(rows, band), writer.output.height));
}

/// The input rows, without padding, that some output rows need.
Interval rows_under(const Layer& layer, Interval rows) {
  const Interval needed = layer.rows->needs(rows);
  const int begin = std::clamp(needed.begin, 0, layer.input.height);
  return {begin, std::clamp(needed.end, begin, layer.input.height)};
}

int row_parts(Path chain, int threads) {
  const Frame& output = chain.back().layer.output;
  return std::min(divide_up(threads, output.images), output.height);
}

bool gains(Path chain, int threads) {
  std::int64_t weights = chain.back().layer.weight_bytes;
  std::int64_t rings = 0;
  auto work = static_cast<double>(chain.back().layer.cost);
  double repeated = 0;
  int overlap = 0;
  for (std::size_t index = chain.size() - 1; index > 0; --index) {
    const Layer& writer = chain[index - 1].layer;
    const Layer& reader = chain[index].layer;
    weights += writer.weight_bytes;
    rings += ring_rows(writer, reader) * writer.output.row_bytes();
    overlap = std::min<std::int64_t>(
        std::int64_t{overlap} * reader.rows->stride + reader.rows->extent() - reader.rows->stride,
        writer.output.height);
    work += static_cast<double>(writer.cost);
    repeated += static_cast<double>(writer.cost) * std::max(overlap, 0) / writer.output.height;
  }
  const int parts = row_parts(chain, threads);
  if (parts * chain.back().layer.output.images < threads || repeated * (parts - 1) > kMostRepeatedWork * work)
    return false;
  // Rows so long that their rings fit no inner cache still spare a short chain the way to memory and back.
  return weights + rings <= kMostChainBytes || (chain.size() <= 3 && weights <= kMostChainBytes / 2);
}

class Chain {
 public:
  Chain(Path layers, int threads) : parts_(row_parts(layers, threads)) {
    ScratchLayout scratch;
    std::size_t shared = 0;
    for (const FusedLayer& fused : layers) shared = std::max(shared, fused.layer.scratch_bytes);
    scratch.add(static_cast<std::int64_t>(shared));
    for (std::size_t index = 0; index < layers.size(); ++index) {
      FusedLayer& fused = layers[index];
      const int ring = index + 1 < layers.size() ? ring_rows(fused.layer, layers[index + 1].layer) : 0;
      const std::size_t first_input = step_.inputs.size();
      if (index > 0) fused.step.inputs[0] = kNoTensor;
      step_.inputs.insert(step_.inputs.end(), fused.step.inputs.begin(), fused.step.inputs.end());
      step_.nodes.insert(step_.nodes.end(), fused.step.nodes.begin(), fused.step.nodes.end());
      step_.seen.insert(step_.seen.end(), fused.step.seen.begin(), fused.step.seen.end());
      step_.outputs = fused.step.outputs;
      const std::size_t ring_at = scratch.add(ring * fused.layer.output.row_bytes());
      const int band = band_rows(fused.layer);
      members_.push_back({std::move(fused), first_input, band, ring, ring_at});
    }
    step_.kernel = "chain";
    step_.scratch_bytes = scratch.size();
    const int images = members_.back().fused.layer.output.images;
    step_.tasks = parts_ * std::min(images, threads * kMostImageTasksPerThread);
  }

  static Step as_step(const std::shared_ptr<const Chain>& self) {
    Step step = self->step_;
    step.run = [self](const Operands& io, int task, std::byte* scratch) { self->run(io, task, scratch); };
    return step;
  }

 private:
  static constexpr int kMostImageTasksPerThread = 4;

  struct Member {
    FusedLayer fused;
    /// Where its operands start among the step's.
    std::size_t first_input;
    int band;
    int ring;
    std::size_t ring_at;
  };

  struct Pass {
    const Operands& io;
    std::byte* scratch;
    int image;
    /// For each member, the rows that it has yet to write.
    std::array<Interval, kLongestPath> left;
  };

  void run(const Operands& io, int task, std::byte* scratch) const {
    const Frame& output = members_.back().fused.layer.output;
    const Interval images = share({0, output.images}, task / parts_, step_.tasks / parts_);
    for (int image = images.begin; image < images.end; ++image) {
      Pass pass{io, scratch, image, {}};
      const std::size_t last = members_.size() - 1;
      pass.left[last] = share({0, output.height}, task % parts_, parts_);
      for (std::size_t index = last; index > 0 && pass.left[index].size() > 0; --index)
        pass.left[index - 1] = rows_under(members_[index].fused.layer, pass.left[index]);
      write_until(pass, last, pass.left[last].end);
    }
  }

  static Rows<std::byte> ring_of(const Member& member, std::byte* scratch) {
    const Frame& frame = member.fused.layer.output;
    return {scratch + member.ring_at, frame.pixel_bytes(), frame.row_bytes(), member.ring};
  }

  // NOLINTNEXTLINE(misc-no-recursion): no deeper than kLongestPath.
  void write_until(Pass& pass, std::size_t index, int end) const {
    const Member& member = members_[index];
    const FusedLayer& fused = member.fused;
    const Operands io{pass.io.inputs.subspan(member.first_input), pass.io.outputs};
    for (Interval& left = pass.left[index]; left.begin < std::min(end, left.end);) {
      const Interval rows{left.begin, std::min(round_up(left.begin + 1, member.band), left.end)};
      Rows<const std::byte> input{};
      if (index == 0) {
        input = fused.input_rows(io, pass.image);
      } else {
        write_until(pass, index - 1, rows_under(fused.layer, rows).end);
        const Rows<std::byte> ring = ring_of(members_[index - 1], pass.scratch);
        input = {ring.data, ring.pixel_stride, ring.row_stride, ring.ring};
      }
      fused.layer.run({input,
                       member.ring > 0 ? ring_of(member, pass.scratch) : fused.output_rows(io, pass.image),
                       pass.image,
                       rows,
                       {0, fused.layer.output.channels},
                       fused.epilogue,
                       io,
                       pass.scratch});
      left.begin = rows.end;
    }
  }

  int parts_;
  Step step_;
  std::vector<Member> members_;
};

// NOLINTNEXTLINE(misc-no-recursion): no deeper than kLongestPath.
void schedule_into(std::vector<Step>& steps, Path path, int threads) {
  if (path.size() == 1) {
    steps.push_back(schedule(std::move(path.front()), threads));
  } else if (gains(path, threads)) {
    steps.push_back(Chain::as_step(std::make_shared<const Chain>(path, threads)));
  } else {
    const auto smallest = std::min_element(path.begin(), path.end() - 1, [](const FusedLayer& a, const FusedLayer& b) {
      return image_bytes(a.layer.output) < image_bytes(b.layer.output);
    });
    schedule_into(steps, {path.begin(), smallest + 1}, threads);
    schedule_into(steps, {smallest + 1, path.end()}, threads);
  }
}

}  // namespace

bool may_follow_in_chain(const FusedLayer& next) {
  return next.layer.rows && image_bytes(next.layer.input) >= kLeastRingedBytes;
}

bool can_chain(const FusedLayer& first, const FusedLayer& next) {
  return first.layer.rows && first.layer.output == next.layer.input;
}

std::vector<Step> schedule_path(std::vector<FusedLayer> path, int threads) {
  std::vector<Step> steps;
  schedule_into(steps, path, threads);
  return steps;
}

}  // namespace hone::cpu
