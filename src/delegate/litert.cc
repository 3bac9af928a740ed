#include "delegate/litert.h"

#include <link.h>

#include <algorithm>
#include <array>
#include <new>
#include <utility>

#include "base/check.h"
#include "graph/shape.h"

namespace hone::litert {

OwnedInts make_ints(std::span<const std::int32_t> values) {
  OwnedInts array(static_cast<Ints*>(std::malloc(sizeof(Ints) + values.size_bytes())));  // NOLINT(*-no-malloc)
  if (!array) throw std::bad_alloc();
  array->size = static_cast<int>(values.size());
  std::ranges::copy(values, reinterpret_cast<std::int32_t*>(array.get() + 1));
  return array;
}

std::optional<DataType> data_type(int code) {
  using enum DataType;
  // They count from 1, and not in the order of the files.
  constexpr std::array kTypes = {kFloat32,   kInt32,  kUInt8,   kInt64,   kString,     kBool,   kInt16,
                                 kComplex64, kInt8,   kFloat16, kFloat64, kComplex128, kUInt64, kResource,
                                 kVariant,   kUInt32, kUInt16,  kInt4,    kBFloat16};
  if (code < 1 || std::cmp_greater(code, kTypes.size())) return std::nullopt;
  return kTypes[code - 1];
}

void resize(Context& context, int tensor, const Shape& shape) {
  if (context.resize(&context, &context.tensors[tensor], make_ints(shape).release()) != Status::kOk)
    fail("LiteRT cannot give tensor {} the shape {}", tensor, to_string(shape));
}

void move_to_heap(Tensor& tensor) {
  if (tensor.allocation != Allocation::kHeap && tensor.allocation != Allocation::kHeapConstant) tensor.data = nullptr;
  tensor.allocation = Allocation::kHeap;
}

std::span<const NodeGroup> preview_groups(Context& context, std::span<const std::int32_t> nodes) {
  NodeGroup* groups = nullptr;
  int count = 0;
  require(context.preview_groups(&context, make_ints(nodes).get(), &groups, &count) == Status::kOk,
          "LiteRT cannot partition the graph");
  return {groups, static_cast<std::size_t>(count)};
}

void require_recent_host(const Context& context) {
  // No call gives the version. But the last two members of the context came with 2.14, and in an earlier host what lies
  // in their place is data, and no code of its own.
  std::array functions = {reinterpret_cast<std::uintptr_t>(context.replace_nodes),
                          reinterpret_cast<std::uintptr_t>(context.acquire_graph),
                          reinterpret_cast<std::uintptr_t>(context.release_graph)};
  const auto holds_all = [](dl_phdr_info* library, std::size_t /*size*/, void* wanted) {
    return static_cast<int>(
        std::ranges::any_of(std::span(library->dlpi_phdr, library->dlpi_phnum), [&](const auto& segment) {
          const auto is_inside = [&](std::uintptr_t at) {
            return at - library->dlpi_addr - segment.p_vaddr < segment.p_memsz;
          };
          return segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
                 std::ranges::all_of(*static_cast<decltype(functions)*>(wanted), is_inside);
        }));
  };
  require(::dl_iterate_phdr(holds_all, &functions) != 0, "the delegate needs LiteRT, or TensorFlow Lite 2.14 or later");
}

int graph_index(Context& context) {
  for (int index = 0;; ++index) {
    Context* other = nullptr;
    require(context.acquire_graph(&context, index, &other) == Status::kOk, "the graph is none of its model's");
    context.release_graph(&context, index);
    if (other == &context) return index;
  }
}

}  // namespace hone::litert
