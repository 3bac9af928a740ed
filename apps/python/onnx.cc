// What an ONNX file says of itself, for hone.onnxruntime.

#include "import/onnx/onnx.h"

#include <nanobind/stl/filesystem.h>

#include "base/platform/file.h"
#include "base/text.h"
#include "bindings.h"
#include "graph/data_type.h"
#include "import/onnx/proto.h"

namespace hone {
namespace {

/// Each is a name, NumPy's name of its type, and its sizes: numbers, names or None. The last two are None if unstated.
nb::list describe_ports(const std::vector<onnx::ValueInfo>& ports, const onnx::GraphProto* without_constants_of) {
  nb::list described;
  for (const onnx::ValueInfo& port : ports) {
    if (without_constants_of != nullptr && without_constants_of->initializers.contains(port.name)) continue;
    nb::list sizes;
    for (std::size_t axis = 0; const std::int32_t size : port.shape.value_or(Shape())) {
      const std::string_view name = port.size_names[axis++];
      sizes.append(size != kUnknownSize ? nb::object(nb::int_(size))
                   : name.empty()       ? nb::none()
                                        : nb::object(decode(name)));
    }
    const auto type = [&] { return decode(to_lower(type_name(onnx::element_type(port.element_type)))); };
    described.append(nb::make_tuple(decode(port.name), port.element_type != 0 ? nb::object(type()) : nb::none(),
                                    port.shape ? nb::object(sizes) : nb::none()));
  }
  return described;
}

nb::dict describe_onnx(nb::handle source) {
  const auto view = [&] {
    const auto content = nb::borrow<nb::bytes>(source);
    return Bytes::copy_of(std::as_bytes(std::span(content.c_str(), content.size())));
  };
  const Bytes file = nb::isinstance<nb::bytes>(source) ? view() : map_file(nb::cast<std::filesystem::path>(source));
  require(is_onnx(file), "it is not an ONNX model");
  const onnx::ModelProto model = onnx::parse_model(file.text());
  const nb::dict properties;
  for (const auto& [key, value] : model.properties) properties[decode(key)] = decode(value);
  nb::dict described;
  described["inputs"] = describe_ports(model.graph.inputs, &model.graph);
  described["outputs"] = describe_ports(model.graph.outputs, nullptr);
  described["producer_name"] = decode(model.producer);
  described["graph_name"] = decode(model.graph.name);
  described["domain"] = decode(model.domain);
  described["description"] = decode(model.description);
  described["version"] = model.version.value_or(std::numeric_limits<std::int64_t>::max());
  described["custom_metadata_map"] = properties;
  return described;
}

}  // namespace

void bind_onnx(nb::module_& scope) { scope.def("describe_onnx", describe_onnx); }

}  // namespace hone
