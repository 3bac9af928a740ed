#include "runtime/memory_plan.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/arithmetic.h"
#include "base/platform/pages.h"

namespace hone {
namespace {

/// Best fit over the gaps of a range that grows at its end.
class GapAllocator {
 public:
  std::size_t take(std::size_t size) {
    auto best = gaps_.end();
    for (auto gap = gaps_.begin(); gap != gaps_.end(); ++gap) {
      if (gap->size >= size && (best == gaps_.end() || gap->size < best->size)) best = gap;
    }
    if (best == gaps_.end()) {
      if (gaps_.empty() || gaps_.back().end() != end_) gaps_.push_back({end_, 0});
      best = gaps_.end() - 1;
      best->size = size;
      end_ = addressable(best->end());
    }
    const std::size_t offset = std::exchange(best->offset, best->offset + size);
    best->size -= size;
    if (best->size == 0) gaps_.erase(best);
    return offset;
  }

  void release(std::size_t offset, std::size_t size) {
    auto gap = gaps_.insert(std::ranges::lower_bound(gaps_, offset, {}, &Gap::offset), {offset, size});
    if (gap != gaps_.begin()) --gap;
    for (int tries = 0; tries < 2 && gap + 1 != gaps_.end(); ++tries) {
      if (gap->end() != gap[1].offset) {
        ++gap;
        continue;
      }
      gap->size += gap[1].size;
      gaps_.erase(gap + 1);
    }
    if (gaps_.size() > kMostGaps) gaps_.erase(std::ranges::min_element(gaps_, {}, &Gap::size));
  }

  std::size_t end() const { return end_; }

 private:
  /// Real models leave a dozen. Giving up the smallest beyond these keeps the time linear.
  static constexpr std::size_t kMostGaps = 256;

  struct Gap {
    std::size_t offset;
    std::size_t size;
    std::uint64_t end() const { return std::uint64_t{offset} + size; }
  };

  /// By offset.
  std::vector<Gap> gaps_;
  std::size_t end_ = 0;
};

}  // namespace

void check_working_memory(std::uint64_t bytes) {
  require(std::cmp_less_equal(addressable(bytes), kMaxArenaBytes),
          "running it needs {} MiB of working memory; the limit is {} MiB", bytes >> 20, kMaxArenaBytes >> 20);
}

void check_operands_fit(const NodeView& node) {
  const auto total = [&](const auto&... lists) {
    std::uint64_t bytes = 0;
    const auto add = [&](TensorId id) {
      if (id != kNoTensor && !node.graph().tensors[id].is_constant()) bytes += node.graph().tensors[id].byte_size();
    };
    (std::ranges::for_each(lists, add), ...);
    return bytes;
  };
  const Node& wiring = node.node();
  if (total(wiring.inputs, wiring.outputs) <= kMaxArenaBytes / 8) return;
  node.blame(
      [&] { check_working_memory(total(std::set(wiring.inputs.begin(), wiring.inputs.end()), wiring.outputs)); });
}

std::size_t plan_memory(const Graph& graph, std::span<const Step* const> steps, std::span<Place> places) {
  const auto for_each_placed = [&](const Step& step, const auto& visit) {
    for (const auto* list : {&step.inputs, &step.outputs}) {
      for (const TensorId id : *list) {
        if (id == kNoTensor || places[id].is_outside) continue;
        if (Place& place = places[places[id].owner]; !place.is_outside) visit(place);
      }
    }
  };
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const Step& step = *steps[index];
    for (const TensorId id : step.outputs) {
      Place& place = places[id];
      if (place.is_outside) continue;
      const Place* source = step.is_copy ? &places[step.inputs[0]] : nullptr;
      place.owner = source == nullptr || !source->may_lend ? id : source->is_outside ? step.inputs[0] : source->owner;
      place.offset = Place::kNowhere;
      place.bytes = round_up(std::max<std::size_t>(graph.tensors[id].byte_size(), 1), kBufferAlignment);
    }
    for_each_placed(step, [&](Place& place) { place.last_use = index; });
  }

  GapAllocator allocator;
  for (std::size_t index = 0; index < steps.size(); ++index) {
    for_each_placed(*steps[index], [&](Place& place) {
      if (place.offset == Place::kNowhere) place.offset = allocator.take(place.bytes);
    });
    for_each_placed(*steps[index], [&](Place& place) {
      if (place.last_use != index) return;
      place.last_use = steps.size();  // A step may name it twice.
      allocator.release(place.offset, place.bytes);
    });
  }
  return allocator.end();
}

}  // namespace hone
