#include "ops/schema/node_view.h"

#include "base/text.h"

namespace hone {

std::vector<std::int64_t> read_ints(DataType type, const Bytes& data) {
  return visit_type<std::int32_t, std::int64_t>(type, [&]<class T>(T) {
    const std::span<const T> values = data.as<T>();
    return std::vector<std::int64_t>(values.begin(), values.end());
  });
}

std::vector<std::int64_t> NodeView::constant_ints(int index) const {
  const Tensor& tensor = input(index);
  if (!tensor.is_constant()) fail("input {} {} must be a constant", index, quote(tensor.name));
  return read_ints(tensor.type, tensor.data);
}

}  // namespace hone
