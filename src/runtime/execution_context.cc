#include "runtime/execution_context.h"

#include <algorithm>

#include "base/platform/pages.h"
#include "runtime/compiled_model.h"
#include "runtime/memory_plan.h"

namespace hone {
namespace {

Session checked(Session session) {
  require(session.threads >= 0 && session.threads <= kMaxThreads, "the number of threads must be 0 to {}, not {}",
          kMaxThreads, session.threads);
  session.threads = session.thread_count();
  session.module = session.compiled->runnable_module(session);
  return session;
}

}  // namespace

ExecutionContext::ExecutionContext(Session from) : session(checked(std::move(from))), pool(session.threads) {}

const std::shared_ptr<Value>& ExecutionContext::variable_tensor(int graph, TensorId id) {
  std::shared_ptr<Value>& value = variable_tensors[{graph, id}];
  if (value) return value;
  const Tensor& tensor = session.module->graphs[graph].tensors[id];
  check_working_memory(tensor.byte_size());
  value = std::make_shared<Value>(tensor.type);
  value->reshape(tensor.shape);
  std::ranges::fill(value->bytes(), tensor.reset_byte());
  return value;
}

void ExecutionContext::reserve_arena(std::uint64_t bytes) {
  check_working_memory(bytes);
  if (arena && bytes <= arena_capacity) return;
  // Pages that are never touched cost nothing.
  const std::uint64_t capacity = std::max(bytes, std::min<std::uint64_t>(2 * arena_capacity, kMaxArenaBytes / 8));
  arena = allocate_pages(capacity);
  arena_capacity = capacity;
}

}  // namespace hone
