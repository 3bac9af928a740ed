// LiteRT's classic C interface for delegates, as far as Hone uses it. Only the order and sizes of the members are
// LiteRT's; those named `unused` hold the places of others. The tests in tests/python/delegate check the layout.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "hone/types.h"

namespace hone::litert {

enum class Status : int { kOk = 0, kError = 1, kShapeNotKnown = 9 };

/// A count, which the elements follow in memory.
template <class T>
struct Array {
  int size;
};
using Ints = Array<std::int32_t>;

/// Empty for a null array.
template <class T>
std::span<const T> view(const Array<T>* array) {
  if (array == nullptr) return {};
  return {reinterpret_cast<const T*>(array + 1), static_cast<std::size_t>(array->size)};
}

template <class T>
std::vector<T> copy(const Array<T>* array) {
  return {view(array).begin(), view(array).end()};
}

struct Free {
  void operator()(Ints* array) const { std::free(array); }  // NOLINT(*-no-malloc)
};
/// From malloc, as LiteRT expects of the arrays that it takes over.
using OwnedInts = std::unique_ptr<Ints, Free>;
OwnedInts make_ints(std::span<const std::int32_t> values);

/// Nothing for a type that Hone lacks, or for "no type".
std::optional<DataType> data_type(int code);

enum class Allocation : int { kNone, kConstant, kArena, kPersistentArena, kHeap, kHeapConstant };
enum class Scaling : int { kNone, kAffine, kBlockwise };

struct AffineScales {
  const Array<float>* scales;
  const Ints* zero_points;
  std::int32_t axis;
};

struct BlockScales {
  std::int32_t scale_tensor;
  std::int32_t zero_point_tensor;
  std::int32_t block_size;
};

struct SparseAxis {
  int is_compressed;
  int dense_size;
  const Ints* segments;
  const Ints* indices;
};

struct Sparsity {
  const Ints* traversal_order;
  const Ints* block_map;
  const SparseAxis* axes;
  int axis_count;
};

struct Tensor {
  int type;
  std::byte* data;
  const Ints* shape;
  std::int32_t unused_scale_and_zero_point[2];
  Allocation allocation;
  std::size_t byte_size;
  const void* unused_mapping;
  const char* name;
  const void* unused_delegate;
  int unused_handle;
  bool unused_is_stale;
  bool is_variable;
  struct {
    Scaling kind;
    const void* details;
  } scaling;
  const Sparsity* sparsity;
  const Ints* signature;
};

struct Node {
  const Ints* inputs;
  const Ints* outputs;
  const Ints* intermediates;
  Ints* temporaries;
  /// What its kernel's `create` returned.
  void* state;
  const std::byte* options;
  const std::byte* custom_options;
  int custom_options_size;
  const void* unused_delegate;
  bool unused_has_side_effects;
};

struct Context;

/// An operator's kernel.
struct Registration {
  void* (*create)(Context*, const char* options, std::size_t size);
  void (*destroy)(Context*, void* state);
  Status (*prepare)(Context*, Node*);
  Status (*invoke)(Context*, Node*);
  const void* unused_profiling;
  std::int32_t code;
  const char* custom_name;
  int version;
  const void* unused_external_and_async[2];
  std::uint64_t unused_in_place_flags;
};
// It is passed by value, so the arguments after it depend on its size.
static_assert(sizeof(Registration) == (sizeof(void*) == 4 ? 48 : 88));

struct Delegate {
  void* owner;
  /// Called for each graph of a model.
  Status (*apply)(Context*, Delegate*);
  const void* unused_buffer_functions[3];
  std::int64_t flags;
  const void* unused_builder;
};

/// The delegate sizes its own outputs, also while it runs.
inline constexpr std::int64_t kAllowsDynamicTensors = 1;

/// Nodes that become one node of the delegate.
struct NodeGroup {
  const Delegate* delegate;
  const Ints* nodes;
  const Ints* inputs;
  const Ints* outputs;
};

/// One graph of an interpreter. Its nodes can be asked for only while a delegate is applied.
struct Context {
  std::size_t tensor_count;
  Status (*get_order)(Context*, Ints** nodes);
  /// They move when some are added.
  Tensor* tensors;
  const void* unused_owner;
  /// Takes the shape over.
  Status (*resize)(Context*, Tensor*, Ints* shape);
  void (*report)(Context*, const char* format, ...);
  Status (*add_tensors)(Context*, int count, int* first);
  Status (*get_node)(Context*, int index, Node**, Registration**);
  Status (*replace_nodes)(Context*, Registration, const Ints* nodes, Delegate*);
  int threads;
  const void* unused_external_contexts[2];
  bool unused_allows_float16;
  const void* unused_profiler_and_buffers[6];
  Status (*preview_groups)(Context*, const Ints* nodes, NodeGroup** groups, int* count);
  const void* unused_getters[3];
  Status (*acquire_graph)(Context*, int index, Context**);
  Status (*release_graph)(Context*, int index);
};

void resize(Context& context, int tensor, const Shape& shape);

/// Takes the tensor out of the arena, so that it can be resized during a run.
void move_to_heap(Tensor& tensor);

/// The groups that LiteRT would make of these nodes. They are valid until the next call.
std::span<const NodeGroup> preview_groups(Context& context, std::span<const std::int32_t> nodes);

/// Fails on a host from before TensorFlow Lite 2.14, whose structs end earlier than these.
void require_recent_host(const Context& context);

/// The number that the model has for the context's graph.
int graph_index(Context& context);

}  // namespace hone::litert
