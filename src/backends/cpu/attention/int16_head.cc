#include "backends/cpu/attention/int16_head.h"

#include <algorithm>
#include <array>

#include "backends/cpu/layers/cache_lines.h"

namespace hone::cpu {
namespace {

/// More share the steps of one sum, and gain no more time.
constexpr int kMostBlockKeys = 216;

float* floats_in(std::byte* scratch, std::size_t offset) { return reinterpret_cast<float*>(scratch + offset); }

Source source_of(HeadRows rows) { return {reinterpret_cast<const std::byte*>(rows.data), 4 * rows.row}; }

}  // namespace

void multiply_small_int16(GemmCall call, const KernelTable& kernels) {
  const int done = kernels.gemm_small_int16 != nullptr ? kernels.gemm_small_int16(call) : 0;
  call.pixels += done;
  call.pixel_count -= done;
  call.output.data += done * call.output.stride;
  if (call.pixel_count > 0) kernels.gemm_int16.run(call);
}

bool Int16Head::suits(const Attention& layer, const Toolkit& toolkit) {
  // With fewer, floats are as fast on Zen 5.
  constexpr int kLeastTokens = 80;
  return toolkit.rounds_to_bytes && toolkit.kernels.attention.int16.weigh != nullptr &&
         std::min(layer.queries, layer.keys) >= kLeastTokens;
}

int Int16Head::block_keys(int visible) {
  // Whole tiles, and whole turns of the paired product.
  constexpr int kMultiple = 12;
  return round_up(divide_up(visible, std::max(divide_up(visible, kMostBlockKeys), 1)), kMultiple);
}

Int16Head::Int16Head(const Attention& layer, const KernelTable& kernels, ScratchLayout& scratch)
    : kernels_(kernels),
      keys_(layer.keys),
      depth_(layer.depth),
      value_depth_(layer.value_depth),
      row_bytes_(std::ptrdiff_t{4} * round_up(divide_up(depth_, 2), kernels.lanes)),
      channel_bytes_(odd_lines(std::ptrdiff_t{2} * keys_)) {
  const std::int64_t lanes = std::int64_t{kernels.lanes} * kernels.panel_vectors;
  keys_at_ = scratch.add(std::int64_t{keys_} * row_bytes_);
  values_at_ = scratch.add(std::int64_t{value_depth_} * channel_bytes_);
  steps_at_ = scratch.add(std::int64_t{8} * keys_);
  queries_at_ = scratch.add(lanes * row_bytes_);
  lists_at_ = scratch.add(12 * lanes);
  pointers_at_ = scratch.add(std::int64_t{sizeof(void*)} * std::max(kMostBlockKeys, value_depth_));
  work_at_ = scratch.add(4 * lanes * (kMostBlockKeys + 2 + round_up(std::max(depth_, value_depth_), kernels.lanes)));
}

/// A word holds a channel of each half of its row.
bool Int16Head::round_rows(HeadRows rows, int count, float* steps, Target words) const {
  const Int16AttentionKernels& int16 = kernels_.attention.int16;
  if (!int16.find_steps(source_of(rows), {count, depth_}, kStepsOfKey, steps)) return false;
  const int half = divide_up(depth_, 2);
  int16.pair_lines({source_of(rows),
                    reinterpret_cast<const std::byte*>(rows.data + half),
                    {count, half},
                    depth_ - half,
                    steps,
                    steps,
                    1,
                    words});
  return true;
}

bool Int16Head::take_keys(HeadRows keys, HeadRows values, std::byte* scratch) const {
  const Int16AttentionKernels& int16 = kernels_.attention.int16;
  float* steps = floats_in(scratch, steps_at_) + keys_;
  if (!round_rows(keys, keys_, steps - keys_, {scratch + keys_at_, row_bytes_}) ||
      !int16.find_steps(source_of(values), {keys_, value_depth_}, kStepsOfValue, steps))
    return false;
  // A word of the values holds one channel of two tokens.
  const Target words{scratch + work_at_, std::ptrdiff_t{4} * round_up(value_depth_, kernels_.lanes)};
  for (int first = 0; first < keys_; first += 2 * kernels_.lanes) {
    const int count = std::min(2 * kernels_.lanes, keys_ - first);
    const auto pair = [&](int line, int lines, int partner) {
      const std::ptrdiff_t key = first + 2 * line;
      const Source low = source_of({values.data + key * values.row, 2 * values.row, 1});
      int16.pair_lines({low,
                        low.data + partner * low.stride / 2,
                        {lines, value_depth_},
                        partner * value_depth_,
                        steps + key,
                        steps + key + partner,
                        2,
                        {words.data + line * words.stride, words.stride}});
    };
    pair(0, count / 2, 1);
    if (count % 2 != 0) pair(count / 2, 1, 0);
    kernels_.transpose_words({words.data, words.stride},
                             {scratch + values_at_ + std::ptrdiff_t{2} * first, channel_bytes_},
                             {divide_up(count, 2), value_depth_});
  }
  return true;
}

bool Int16Head::take_queries(HeadRows queries, int count, std::byte* scratch) const {
  const int lanes = round_up(count, kernels_.lanes);
  float* steps = floats_in(scratch, lists_at_);
  std::fill(steps + count, steps + lanes, 0.0F);
  if (!round_rows(queries, count, steps, {scratch + work_at_, row_bytes_})) return false;
  kernels_.transpose_words({scratch + work_at_, row_bytes_}, {scratch + queries_at_, std::ptrdiff_t{4} * lanes},
                           {count, divide_up(depth_, 2)});
  return true;
}

void Int16Head::multiply(Source rows, int count, int words, const std::byte* panel, int lanes, std::byte* sums,
                         std::byte* scratch) const {
  alignas(64) static constexpr std::array<std::byte, 256> kZeros{};
  auto* pixels = reinterpret_cast<const std::byte**>(scratch + pointers_at_);
  for (int row = 0; row < count; ++row) pixels[row] = rows.data + row * rows.stride;
  const std::ptrdiff_t offset = 0;
  multiply_small_int16({.pixels = pixels,
                        .pixel_count = count,
                        .run_offsets = &offset,
                        .run_count = 1,
                        .run_groups = words,
                        .starts = kZeros.data(),
                        .weights = panel,
                        .channels = lanes,
                        .output = {sums, std::ptrdiff_t{4} * lanes},
                        .upcoming = panel},
                       kernels_);
}

void Int16Head::attend(QueryPanelCall call, int first, std::byte* scratch) const {
  const int lanes = call.vectors * kernels_.lanes;
  const std::ptrdiff_t list_bytes = std::ptrdiff_t{4} * lanes;
  std::byte* work = scratch + work_at_;
  multiply({scratch + keys_at_ + first * row_bytes_, row_bytes_}, call.positions, divide_up(depth_, 2),
           scratch + queries_at_, lanes, work + list_bytes, scratch);

  float* lists = floats_in(scratch, lists_at_);
  const float* steps = floats_in(scratch, steps_at_) + first;
  const Int16Block block{lists, steps, steps + keys_, first % 2 != 0, lists + lanes, lists + std::ptrdiff_t{2} * lanes};
  call.scores = floats_in(work, list_bytes);
  kernels_.attention.int16.weigh(call, block);

  const int words = divide_up(first % 2 + call.positions, 2);
  std::byte* products = work + words * list_bytes;
  multiply({scratch + values_at_ + std::ptrdiff_t{4} * (first / 2), channel_bytes_}, value_depth_, words, work, lanes,
           products, scratch);
  kernels_.attention.int16.add_block(call, block, reinterpret_cast<const std::int32_t*>(products));
}

}  // namespace hone::cpu
