// hone._native: the public C++ classes, as they are. What Python users see is in hone/interpreter.py.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <span>

#include "base/text.h"
#include "graph/data_type.h"
#include "hone/engine.h"
#include "hone/model.h"

namespace nb = nanobind;

namespace hone {
namespace {

/// Names and paths come from files, and need not be UTF-8.
nb::str decode(std::string_view text) {
  return nb::steal<nb::str>(
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace"));
}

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
      .def_ro("shape", &TensorInfo::shape)
      .def_ro("signature", &TensorInfo::signature)
      .def_prop_ro("scales", [](const TensorInfo& info) { return info.quantization.scales; })
      .def_prop_ro("zero_points", [](const TensorInfo& info) { return info.quantization.zero_points; })
      .def_prop_ro("axis", [](const TensorInfo& info) { return info.quantization.axis; });
}

void bind_model(nb::module_& scope) {
  nb::class_<Model>(scope, "Model")
      .def_static("from_path", [](const std::filesystem::path& path) { return Model::load(path); })
      .def_static(
          "from_bytes",
          [](const nb::bytes& file) { return Model::load(std::as_bytes(std::span(file.c_str(), file.size()))); })
      .def("inputs", &Model::inputs)
      .def("outputs", &Model::outputs);
}

void bind_engine(nb::module_& scope) {
  nb::class_<Engine>(scope, "Engine")
      .def("__init__",
           [](Engine* self, const Model& model, const std::string& backend, int threads) {
             const nb::gil_scoped_release released;
             new (self) Engine(model, {.backend = backend, .threads = threads});
           })
      .def(
          "input",
          [](Engine& engine, std::size_t position) {
            const std::span<std::byte> buffer = engine.input(position);
            return nb::ndarray<nb::numpy, std::uint8_t>(buffer.data(), {buffer.size()});
          },
          nb::rv_policy::reference_internal)
      .def(
          "output",
          [](const Engine& engine, std::size_t position) {
            const std::span<const std::byte> buffer = engine.output(position);
            return nb::ndarray<nb::numpy, const std::uint8_t>(buffer.data(), {buffer.size()});
          },
          nb::rv_policy::reference_internal)
      .def("run", &Engine::run, nb::call_guard<nb::gil_scoped_release>());
}

}  // namespace
}  // namespace hone

NB_MODULE(_native, scope) {  // NOLINT(performance-unnecessary-value-param): the macro declares the parameter.
  nb::register_exception_translator(hone::translate_error);
  scope.attr("version") = HONE_VERSION;
  hone::bind_tensor_info(scope);
  hone::bind_model(scope);
  hone::bind_engine(scope);
}
