#include "runtime/memory_plan.h"

#include <algorithm>
#include <map>
#include <memory_resource>
#include <set>

#include "base/arithmetic.h"
#include "base/platform/pages.h"

namespace hone {
namespace {

/// Best fit over the gaps of a range that grows at its end.
class GapAllocator {
 public:
  std::size_t take(std::size_t size) {
    const auto fit = by_size_.lower_bound({size, 0});
    if (fit != by_size_.end()) {
      const auto [room, offset] = *fit;
      remove(offset, room);
      if (room > size) insert(offset + size, room - size);
      return offset;
    }
    const std::size_t offset = absorb_gap_before(end_);
    end_ = addressable(offset + size);
    return offset;
  }

  void release(std::size_t offset, std::size_t size) {
    std::size_t end = offset + size;
    if (const auto next = by_offset_.find(end); next != by_offset_.end()) {
      const std::size_t room = next->second;
      remove(end, room);
      end += room;
    }
    const std::size_t start = absorb_gap_before(offset);
    insert(start, end - start);
  }

  std::size_t end() const { return end_; }

 private:
  /// Removes the gap that ends at `position`, if there is one, and returns where the free bytes then start.
  std::size_t absorb_gap_before(std::size_t position) {
    const auto next = by_offset_.lower_bound(position);
    if (next == by_offset_.begin()) return position;
    const auto [offset, room] = *std::prev(next);
    if (offset + room != position) return position;
    remove(offset, room);
    return offset;
  }

  void insert(std::size_t offset, std::size_t size) {
    by_offset_.emplace(offset, size);
    by_size_.emplace(size, offset);
  }
  void remove(std::size_t offset, std::size_t size) {
    by_offset_.erase(offset);
    by_size_.erase({size, offset});
  }

  std::pmr::unsynchronized_pool_resource entries_;
  std::pmr::map<std::size_t, std::size_t> by_offset_{&entries_};
  std::pmr::set<std::pair<std::size_t, std::size_t>> by_size_{&entries_};
  std::size_t end_ = 0;
};

}  // namespace

void check_working_memory(std::uint64_t bytes) {
  require(addressable(bytes) <= kMaxArenaBytes, "running it needs {} MiB of working memory; the limit is {} MiB",
          bytes >> 20, kMaxArenaBytes >> 20);
}

void check_operands_fit(const NodeView& node) {
  std::vector<TensorId> operands = node.node().inputs;
  operands.insert(operands.end(), node.node().outputs.begin(), node.node().outputs.end());
  std::ranges::sort(operands);
  std::uint64_t bytes = 0;
  for (TensorId last = kNoTensor; const TensorId id : operands) {
    if (std::exchange(last, id) != id && !node.graph().tensors[id].is_constant())
      bytes += node.graph().tensors[id].byte_size();
  }
  node.blame([&] { check_working_memory(bytes); });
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
