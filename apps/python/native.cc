// hone._native: the C++ classes, as they are. What Python users see is in the folder hone.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <nanobind/stl/map.h>
#include <cstdint>
#include <span>

#include "api/model_access.h"
#include "base/text.h"
#include "bindings.h"
#include "graph/data_type.h"
#include "hone/engine.h"
#include "hone/model.h"
#include "import/open_model.h"
#include "tools/package/package.h"

namespace hone {
namespace {

void translate_error(const std::exception_ptr& raised, void* /*payload*/) {
  try {
    std::rethrow_exception(raised);
  } catch (const Error& error) {
    PyErr_SetObject(PyExc_RuntimeError, decode(error.what()).ptr());
  }
}

void bind_tensor_info(nb::module_& scope) {
  nb::class_<TensorInfo>(scope, "TensorInfo")
      .def_prop_ro("name", [](const TensorInfo& info) { return decode(info.name); })
      .def_ro("index", &TensorInfo::index)
      .def_prop_ro("type", [](const TensorInfo& info) { return to_lower(type_name(info.type)); })
      .def_ro("size_depends_on_data", &TensorInfo::size_depends_on_data)
      .def_ro("shape", &TensorInfo::shape)
      .def_ro("signature", &TensorInfo::signature)
      .def_prop_ro("scales", [](const TensorInfo& info) { return info.quantization.scales; })
      .def_prop_ro("zero_points", [](const TensorInfo& info) { return info.quantization.zero_points; })
      .def_prop_ro("axis", [](const TensorInfo& info) { return info.quantization.axis; });
}

nb::object to_array(std::span<const std::byte> data, DataType type) {
  return nb::module_::import_("numpy")
      .attr("frombuffer")(nb::bytes(data.data(), data.size()), to_lower(type_name(type)))
      .attr("copy")();
}

/// In the form of LiteRT's `sparsity_parameters`.
nb::dict describe_sparsity(const Sparsity& sparsity) {
  const auto array = [](const std::vector<std::int32_t>& values) {
    return to_array(std::as_bytes(std::span(values)), DataType::kInt32);
  };
  nb::list axes;
  for (const Sparsity::Axis& axis : sparsity.axes) {
    const nb::dict entry;
    entry["format"] = axis.is_compressed ? 1 : 0;
    if (axis.is_compressed) {
      entry["array_segments"] = array(axis.segments);
      entry["array_indices"] = array(axis.indices);
    } else {
      entry["dense_size"] = axis.dense_size;
    }
    axes.append(entry);
  }
  nb::dict parameters;
  parameters["traversal_order"] = array(sparsity.traversal_order);
  if (!sparsity.block_map.empty()) parameters["block_map"] = array(sparsity.block_map);
  parameters["dim_metadata"] = axes;
  return parameters;
}

const Tensor& stored_tensor(const Model& model, std::size_t graph, std::size_t index) {
  return ModelAccess::module(model).graphs.at(graph).tensors.at(index);
}

DataType any_type_named(const std::string& name) {
  for (int code = 0; code < kDataTypeCount; ++code) {
    if (to_lower(type_name(static_cast<DataType>(code))) == name) return static_cast<DataType>(code);
  }
  fail("type {} is not supported", quote(name));
}

Bytes copy_bytes(const nb::bytes& bytes) {
  return Bytes::copy_of(std::as_bytes(std::span(bytes.c_str(), bytes.size())));
}

/// A name, a NumPy type, a shape, and for a constant its bytes.
using OnnxInput = std::tuple<std::string, std::string, Shape, std::optional<nb::bytes>>;

Model from_onnx(const nb::bytes& file, const std::vector<OnnxInput>& inputs) {
  ImportOptions options;
  for (const auto& [name, type, shape, data] : inputs) {
    if (!data) {
      options.input_shapes[name] = shape;
      continue;
    }
    Tensor& constant =
        options.constants.emplace_back(Tensor{.name = name, .type = any_type_named(type), .shape = shape});
    constant.data = copy_bytes(*data);
    require(constant.data.size() == constant.byte_size(), "input {}: type {} is not supported", quote(name), type);
  }
  return ModelAccess::wrap(open_model(copy_bytes(file), options).module);
}

void bind_model(nb::module_& scope) {
  nb::class_<SignatureInfo>(scope, "SignatureInfo")
      .def_prop_ro("key", [](const SignatureInfo& info) { return decode(info.key); })
      .def_ro("graph", &SignatureInfo::graph)
      .def_ro("inputs", &SignatureInfo::inputs)
      .def_ro("outputs", &SignatureInfo::outputs);
  nb::class_<Model>(scope, "Model")
      .def_static("from_path",
                  [](const std::filesystem::path& path, const std::map<std::string, Shape>& shapes) {
                    ImportOptions options;
                    options.input_shapes.insert(shapes.begin(), shapes.end());
                    return ModelAccess::wrap(tools::open_path(path, options).module);
                  })
      .def_static(
          "from_bytes",
          [](const nb::bytes& file) { return Model::load(std::as_bytes(std::span(file.c_str(), file.size()))); })
      .def_static("from_onnx", from_onnx)
      .def("tensors", &Model::tensors)
      .def("graph_count", [](const Model& model) { return ModelAccess::module(model).graphs.size(); })
      .def("sparsity",
           [](const Model& model, std::size_t graph, std::size_t index) {
             const Tensor& tensor = stored_tensor(model, graph, index);
             return tensor.sparsity ? describe_sparsity(*tensor.sparsity) : nb::dict();
           })
      .def("blocks",
           [](const Model& model, std::size_t graph, std::size_t index) -> nb::object {
             const Tensor& tensor = stored_tensor(model, graph, index);
             if (!tensor.blocks) return nb::none();
             return nb::make_tuple(tensor.blocks->block_size,
                                   to_array(tensor.blocks->scale_data.view(), tensor.blocks->scale_type));
           })
      .def("signatures", &Model::signatures)
      .def("inputs", &Model::inputs)
      .def("outputs", &Model::outputs);
}

using Rules = std::vector<std::tuple<std::string, std::string>>;

template <class Pair>
std::vector<Pair> as_pairs(const Rules& given) {
  std::vector<Pair> pairs;
  for (const auto& [first, second] : given) pairs.push_back({first, second});
  return pairs;
}

void raise_warning(const std::string& message) {
  const nb::gil_scoped_acquire held;
  nb::module_::import_("warnings").attr("warn")(decode(message), nb::handle(PyExc_RuntimeWarning));
}

nb::list describe_placement(const Engine& engine) {
  nb::list nodes;
  for (const NodePlacement& node : engine.placement()) {
    const nb::dict refusals;
    for (const auto& [backend, reason] : node.refusals) refusals[decode(backend)] = decode(reason);
    const nb::dict entry;
    entry["subgraph"] = node.graph;
    entry["node"] = node.node;
    entry["operator"] = decode(node.op);
    entry["name"] = decode(node.name);
    entry["backend"] = node.backend.empty() ? nb::none() : nb::object(decode(node.backend));
    entry["partition"] = node.partition;
    entry["refusals"] = refusals;
    nodes.append(entry);
  }
  return nodes;
}

/// It keeps the bytes alive, so that it may outlive a resize.
template <class Byte>
nb::ndarray<nb::numpy, Byte> view_of(const Bytes& bytes) {
  const nb::capsule owner(new Bytes(bytes), [](void* held) noexcept { delete static_cast<Bytes*>(held); });
  return {const_cast<std::byte*>(bytes.data()), {bytes.size()}, owner};
}

using Array = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;

/// One whole run in one call, since a small model's takes less time than a few calls from Python. Returns the shape and
/// the bytes of each output that is wanted.
nb::list call_engine(Engine& engine, const std::vector<Array>& arrays, const std::vector<std::size_t>& wanted) {
  {
    const Interruptible interruptible;
    std::vector<Shape> shapes;
    for (const Array& array : arrays) {
      Shape& shape = shapes.emplace_back();
      for (std::size_t axis = 0; axis < array.ndim(); ++axis) shape.push_back(to_size(array.shape_ptr()[axis]));
    }
    if (!std::ranges::equal(shapes, engine.inputs(), {}, {}, &TensorInfo::shape)) engine.resize(shapes);
    for (std::size_t position = 0; position < arrays.size(); ++position) {
      const std::span<std::byte> buffer = engine.input(position);
      require(buffer.size() == arrays[position].nbytes(), "input {} has another type", position);
      std::copy_n(static_cast<const std::byte*>(arrays[position].data()), buffer.size(), buffer.data());
    }
    engine.run();
  }
  nb::list results;
  for (const std::size_t position : wanted) {
    const std::span<const std::byte> bytes = engine.output(position);
    results.append(nb::make_tuple(engine.outputs()[position].shape, nb::bytearray(bytes.data(), bytes.size())));
  }
  return results;
}

void bind_engine(nb::module_& scope) {
  nb::class_<Engine>(scope, "Engine")
      .def(
          "__init__",
          [](Engine* self, const Model& model, const std::string& backend, int threads, const std::string& signature,
             const std::vector<Shape>& input_shapes, bool keep_all_tensors, const Engine* sibling, bool is_fast,
             const Rules& pins, const Rules& exclusions, const Rules& state,
             const std::optional<std::filesystem::path>& cache_folder) {
            const nb::gil_scoped_release released;
            new (self) Engine(model, {.backend = backend,
                                      .threads = threads,
                                      .signature = signature,
                                      .input_shapes = input_shapes,
                                      .keep_all_tensors = keep_all_tensors,
                                      .shares_variables_with = sibling,
                                      .precision = is_fast ? Precision::kFast : Precision::kExact,
                                      .pins = as_pairs<NodeRule>(pins),
                                      .exclusions = as_pairs<NodeRule>(exclusions),
                                      .on_warning = raise_warning,
                                      .state = as_pairs<StatePair>(state),
                                      .cache_folder = cache_folder.value_or("")});
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(),
          nb::arg(), nb::arg(), nb::arg().none())
      .def("resize", &Engine::resize, nb::call_guard<nb::gil_scoped_release>())
      .def("tensor",
           [](const Engine& engine, std::int32_t index) {
             return view_of<const std::uint8_t>(EngineAccess::tensor(engine, index));
           })
      .def("input",
           [](const Engine& engine, std::int32_t index, bool will_fill) {
             return view_of<std::uint8_t>(EngineAccess::tensor(engine, index, will_fill));
           })
      .def("tensor_info", &Engine::tensor_info)
      .def("placement", describe_placement)
      .def("run", &Engine::run, nb::call_guard<Interruptible>())
      .def("call", call_engine)
      .def("cancel", &Engine::cancel)
      .def("reset", &Engine::reset);
}

}  // namespace
}  // namespace hone

NB_MODULE(_native, scope) {  // NOLINT(performance-unnecessary-value-param): the macro declares the parameter.
  nb::register_exception_translator(hone::translate_error);
  hone::Interruptible::main_thread =
      nb::cast<std::uintptr_t>(nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  scope.attr("version") = HONE_VERSION;
  hone::bind_tensor_info(scope);
  hone::bind_model(scope);
  hone::bind_engine(scope);
  hone::bind_commands(scope);
  hone::bind_onnx(scope);
  hone::bind_language_models(scope);
}
