#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <vector>

#include "delegate/source_graph.h"

namespace hone::delegate {

/// Runs a partition on the kernels that LiteRT would have used. A delegate cannot hand nodes back, and a resize can
/// bring shapes that Hone does not take.
class Fallback {
 public:
  /// LiteRT gives memory only to the `outputs`, which are sorted.
  Fallback(std::vector<Original> nodes, std::vector<TensorId> outputs);
  Fallback(const Fallback&) = delete;
  Fallback& operator=(const Fallback&) = delete;
  ~Fallback();

  /// For the present input shapes. Sizes the outputs, or moves them to the heap if only a run can.
  void prepare(litert::Context& context);
  void run(litert::Context& context);

 private:
  void prepare_next(litert::Context& context);
  void lend_memory(litert::Context& context, const litert::Ints* tensors);

  struct Buffer {
    std::shared_ptr<std::byte> memory;
    std::size_t size = 0;
  };

  std::vector<Original> nodes_;
  std::vector<TensorId> outputs_;
  /// How many of the nodes are prepared.
  std::size_t prepared_ = 0;
  std::map<TensorId, Buffer> buffers_;
  /// Blank tensors, from the first to before the second, for the kernels' temporaries.
  std::pair<int, int> spare_;
};

}  // namespace hone::delegate
