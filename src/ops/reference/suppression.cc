#include "ops/reference/suppression.h"

#include <algorithm>
#include <cmath>

namespace hone {
namespace {

float area(const float* box) { return std::abs(box[2] - box[0]) * std::abs(box[3] - box[1]); }

float intersection_over_union(const float* a, const float* b) {
  if (area(a) <= 0 || area(b) <= 0) return 0;
  const auto shared = [&](int axis) {
    const float low = std::max(std::min(a[axis], a[axis + 2]), std::min(b[axis], b[axis + 2]));
    const float high = std::min(std::max(a[axis], a[axis + 2]), std::max(b[axis], b[axis + 2]));
    return std::max(high - low, 0.0F);
  };
  const float intersection = shared(0) * shared(1);
  return intersection / (area(a) + area(b) - intersection);
}

}  // namespace

std::span<const ScoredBox> Suppression::choose(const float* boxes, const float* scores, int score_stride,
                                               const SuppressionRule& rule, const std::function<void(int)>& fill_box) {
  const auto first = waiting_.begin();
  auto last = first;
  for (int index = 0; index < static_cast<int>(waiting_.size()); ++index) {
    const float score = scores[index * score_stride];
    if (score > rule.score_threshold) *last++ = {score, index};
  }
  std::make_heap(first, last);
  std::size_t count = 0;
  while (count < rule.most && last != first) {
    std::pop_heap(first, last);
    ScoredBox next = *--last;
    if (fill_box) fill_box(next.index);
    const float score_before = next.score;
    bool survives = true;
    for (int rival = static_cast<int>(count) - 1; survives && rival >= next.compared; --rival) {
      const float overlap = intersection_over_union(boxes + 4 * next.index, boxes + 4 * chosen_[rival].index);
      if (rule.sigma > 0) next.score *= std::exp(-0.5F / rule.sigma * overlap * overlap);
      survives = !(overlap >= rule.overlap_limit) && next.score > rule.score_threshold;
    }
    if (!survives) continue;
    next.compared = static_cast<int>(count);
    if (next.score == score_before) {
      chosen_[count++] = next;
    } else {
      *last++ = next;
      std::push_heap(first, last);
    }
  }
  return {chosen_.data(), count};
}

}  // namespace hone
