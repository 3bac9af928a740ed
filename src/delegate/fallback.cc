#include "delegate/fallback.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/platform/pages.h"

namespace hone::delegate {
namespace {

using litert::Allocation;
using litert::Status;

/// A kernel may add this many tensors while it holds pointers to others, since LiteRT keeps room for them.
constexpr int kSpareTensors = 16;
/// LiteRT's arena lets a kernel read this far past a tensor's end.
constexpr std::size_t kSlackBytes = 16;

/// While it lives, a kernel that adds tensors is handed spare ones, so that none moves.
class SpareTensors {
 public:
  SpareTensors(litert::Context& context, std::pair<int, int>& spare)
      : context_(context), spare_(spare), add_(context.add_tensors) {
    if (spare.second - spare.first < kSpareTensors) {
      require(add_(&context, 2 * kSpareTensors, &spare.first) == Status::kOk, "LiteRT cannot add tensors");
      spare.second = spare.first + 2 * kSpareTensors;
    }
    active = this;
    context.add_tensors = take;
  }
  SpareTensors(const SpareTensors&) = delete;
  SpareTensors& operator=(const SpareTensors&) = delete;
  ~SpareTensors() {
    context_.add_tensors = add_;
    active = nullptr;
  }

 private:
  static Status take(litert::Context* context, int count, int* first) {
    auto& [next, end] = active->spare_;
    if (count < 0 || count > end - next) return active->add_(context, count, first);
    if (first != nullptr) *first = next;
    next += count;
    return Status::kOk;
  }

  static inline thread_local SpareTensors* active = nullptr;
  litert::Context& context_;
  std::pair<int, int>& spare_;
  decltype(litert::Context::add_tensors) add_;
};

/// The shapes of those outputs that a run of the node can resize.
std::vector<Shape> open_shapes(const litert::Context& context, const litert::Node& node) {
  std::vector<Shape> shapes;
  for (const TensorId id : view(node.outputs)) {
    if (context.tensors[id].allocation == Allocation::kHeap) shapes.push_back(copy(context.tensors[id].shape));
  }
  return shapes;
}

}  // namespace

Fallback::Fallback(std::vector<Original> nodes, std::vector<TensorId> outputs)
    : nodes_(std::move(nodes)), outputs_(std::move(outputs)) {
  // A kernel frees and replaces this list, and LiteRT frees the one in its own copy of the node.
  for (Original& original : nodes_)
    original.node.temporaries = litert::make_ints(view(original.node.temporaries)).release();
}

Fallback::~Fallback() {
  for (const Original& original : nodes_) litert::Free()(original.node.temporaries);
}

void Fallback::prepare_next(litert::Context& context) {
  auto& [node, kernel] = nodes_[prepared_];
  require(kernel.invoke != nullptr, "LiteRT has no kernel for it");
  const SpareTensors spare(context, spare_);
  const Status status = kernel.prepare != nullptr ? kernel.prepare(&context, &node) : Status::kOk;
  if (status == Status::kShapeNotKnown) {
    for (const TensorId id : view(node.outputs)) litert::move_to_heap(context.tensors[id]);
  } else {
    require(status == Status::kOk, "LiteRT's kernels refuse it too");
  }
  ++prepared_;
}

void Fallback::prepare(litert::Context& context) {
  for (prepared_ = 0; prepared_ < nodes_.size();) {
    prepare_next(context);
    if (open_shapes(context, nodes_[prepared_ - 1].node).empty()) continue;
    for (const TensorId id : outputs_) {
      litert::move_to_heap(context.tensors[id]);
      litert::resize(context, id, copy(context.tensors[id].shape));
    }
    return;
  }
}

void Fallback::lend_memory(litert::Context& context, const litert::Ints* tensors) {
  for (const TensorId id : view(tensors)) {
    if (id == kNoTensor || std::ranges::binary_search(outputs_, id)) continue;
    litert::Tensor& tensor = context.tensors[id];
    if (tensor.allocation != Allocation::kArena && tensor.allocation != Allocation::kPersistentArena) continue;
    Buffer& buffer = buffers_[id];
    const std::size_t size = tensor.byte_size + kSlackBytes;
    if (buffer.size < size) buffer = {allocate_pages(size), size};
    tensor.data = buffer.memory.get();
  }
}

void Fallback::run(litert::Context& context) {
  for (std::size_t index = 0; index < nodes_.size(); ++index) {
    if (index == prepared_) prepare_next(context);
    auto& [node, kernel] = nodes_[index];
    lend_memory(context, node.outputs);
    lend_memory(context, node.temporaries);
    const std::vector<Shape> before = open_shapes(context, node);
    require(kernel.invoke(&context, &node) == Status::kOk, "LiteRT's kernels fail on it too");
    if (open_shapes(context, node) != before) prepared_ = index + 1;
  }
}

}  // namespace hone::delegate
