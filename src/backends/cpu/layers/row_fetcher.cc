#include "backends/cpu/layers/row_fetcher.h"

#include <algorithm>

namespace hone::cpu {
namespace {

constexpr std::size_t kMostLightWeightBytes = 320 << 10;
/// A smaller tensor is likely to be in the second cache.
constexpr std::int64_t kLeastFetchedTensorBytes = 512 << 10;

}  // namespace

RowFetcher::RowFetcher(const Band& band, const Frame& output, const WindowAxis& down, Interval rows,
                       std::size_t weight_bytes, int calls)
    : calls_(calls) {
  if (weight_bytes > kMostLightWeightBytes || rows.begin == band.rows.begin) return;
  if (band.output.ring >= output.height) add(band.output.data, band.output.row_stride, output.height, rows);
  if (band.input.ring >= down.input) {
    const Interval next{rows.end, std::min(rows.end + rows.size(), band.rows.end)};
    add(band.input.data, band.input.row_stride, down.input, {down.needs(rows).end, down.needs(next).end});
  }
  const auto step = std::ranges::find(band.epilogue.steps, Spread::kWhole, &EpilogueStep::spread);
  if (step != band.epilogue.steps.end())
    add(output.dense_rows(band.operands.in<std::byte>(step->operand), band.image).data, output.row_bytes(),
        output.height, rows);
}

void RowFetcher::add(const std::byte* tensor, std::ptrdiff_t row_bytes, int height, Interval rows) {
  const int begin = std::max(rows.begin, 0);
  const int end = std::min(rows.end, height);
  if (begin < end && std::int64_t{row_bytes} * height >= kLeastFetchedTensorBytes)
    spans_[count_++] = {tensor + begin * row_bytes, tensor + end * row_bytes};
}

void RowFetcher::aim(GemmCall& call) {
  if (count_ == 0) return;
  const int which = done_ % count_;
  call.upcoming_bytes = spans_[which].size() / divide_up(calls_ - which, count_);
  call.upcoming = spans_[which].data() + done_++ / count_ * call.upcoming_bytes;
}

}  // namespace hone::cpu
