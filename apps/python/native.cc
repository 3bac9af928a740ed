// hone._native: the C++ classes, as they are. What Python users see is in hone/interpreter.py and hone/compiler.py.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <span>

#include "api/model_access.h"
#include "base/text.h"
#include "bindings.h"
#include "graph/data_type.h"
#include "hone/compiler.h"
#include "hone/engine.h"
#include "hone/model.h"
#include "import/open_model.h"
#include "tools/commands/json.h"
#include "tools/commands/quantize_settings.h"
#include "tools/commands/stage.h"
#include "tools/package/package.h"

namespace hone {
namespace {

void translate_error(const std::exception_ptr& raised, void* /*payload*/) {
  try {
    std::rethrow_exception(raised);
  } catch (const tools::UnreadableInput& error) {
    PyErr_SetObject(PyExc_ValueError, decode(error.what()).ptr());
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
                  [](const std::filesystem::path& path) { return ModelAccess::wrap(tools::open_path(path).module); })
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

void bind_engine(nb::module_& scope) {
  nb::class_<Engine>(scope, "Engine")
      .def(
          "__init__",
          [](Engine* self, const Model& model, const std::string& backend, int threads, const std::string& signature,
             const std::vector<Shape>& input_shapes, bool keep_all_tensors, const Engine* sibling, bool is_fast,
             const Rules& pins, const Rules& exclusions, const Rules& state) {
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
                                      .state = as_pairs<StatePair>(state)});
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(),
          nb::arg(), nb::arg())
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
      .def("cancel", &Engine::cancel)
      .def("reset", &Engine::reset);
}

/// False if the keyword is None.
template <class T>
bool take_keyword(const nb::kwargs& given, const char* key, T& target) {
  if (given[key].is_none()) return false;
  require(nb::try_cast(given[key], target), "{}: it cannot be {}", key, nb::repr(given[key]).c_str());
  return true;
}

template <class T, class Parse>
void take_name(const nb::kwargs& given, const char* key, T& target, const Parse& parse) {
  if (std::string name; take_keyword(given, key, name))
    target = in_context([&] { return key; }, [&] { return parse(name); });
}

void set_images(tools::Stage& stage, const nb::kwargs& given) {
  tools::ImageOptions& images = stage.data.images;
  take_keyword(given, "mean", images.mean);
  take_keyword(given, "std", images.deviation);
  take_keyword(given, "bgr", images.is_bgr);
  take_name(given, "resize", images.resize, tools::parse_resize);
  take_keyword(given, "crop_fraction", images.crop_fraction);
  take_keyword(given, "fold_normalization", stage.folds_normalization);
  take_keyword(given, "labels", stage.labels);
  images.advice = "In Python, these are the keywords mean= and std=";
}

void set_quantization(tools::Stage& stage, const nb::kwargs& given) {
  const auto take = [&](const char* key, auto& target) { return take_keyword(given, key, target); };
  const auto take_named = [&](const char* key, auto& target, const auto& parse) {
    take_name(given, key, target, parse);
  };
  QuantizeOptions& options = stage.quantization.emplace();
  tools::SchemeRequest scheme;
  take_named("type", scheme.type, tools::parse_activation_type);
  take_named("weights", options.weight_type, any_type_named);
  take_named("granularity", scheme.granularity, tools::parse_granularity);
  take_named("input_type", options.input_type, tools::parse_activation_type);
  take_named("output_type", options.output_type, tools::parse_activation_type);
  take_named("ranges", scheme.ranges, tools::parse_range_method);
  const auto take_parameter = [&](const char* key, auto& target, RangeMethod method) {
    if (take(key, target)) scheme.range_parameters[key] = method;
  };
  take_parameter("min_percentile", options.min_percentile, RangeMethod::kPercentile);
  take_parameter("max_percentile", options.max_percentile, RangeMethod::kPercentile);
  take_parameter("moving_average_batch", options.moving_average_batch, RangeMethod::kMovingAverage);
  take_parameter("moving_average_constant", options.moving_average_constant, RangeMethod::kMovingAverage);
  take("min_sqnr", options.min_sqnr);
  take("equalize", options.equalize);
  take("correct_bias", options.correct_bias);
  take("compensate_rounding", options.compensate_rounding);
  take("quant_config", stage.quant_config);
  take("report", stage.report.page);
  std::vector<std::tuple<std::string, std::string, std::optional<std::string>>> layers;
  take("layers", layers);
  for (const auto& [pattern, type, granularity] : layers) {
    options.layers.push_back({pattern, tools::parse_activation_type(type)});
    if (granularity) options.layers.back().granularity = tools::parse_granularity(*granularity);
  }
  if (Rules state; take("state", state)) options.state = as_pairs<StatePair>(state);
  scheme.apply_to(options,
                  stage.quant_config.empty() ? tools::QuantConfig() : tools::read_quant_config(stage.quant_config));
}

/// Returns the report as JSON.
std::string run_stage(const tools::Stage& stage, int threads, const nb::callable& warn, nb::handle progress) {
  const auto pass_warning = [&](std::string_view message) {
    const nb::gil_scoped_acquire held;
    warn(decode(message));
  };
  const auto pass_progress = [&](std::string_view step, std::int64_t done, std::int64_t total) {
    raise_pending_signal();
    const nb::gil_scoped_acquire held;
    if (!progress.is_none()) progress(decode(step), done, total);
  };
  const Interruptible interruptible;
  return tools::format_json(
      tools::run_stage(stage, {.threads = threads}, {.warn = pass_warning, .progress = pass_progress}));
}

void bind_compiler(nb::module_& scope) {
  using tools::Stage;
  nb::class_<Stage>(scope, "Stage")
      .def("__init__",
           [](Stage* self, nb::handle model, const std::filesystem::path& output, bool optimize, bool check,
              const std::string& target, bool narrow_doubles) {
             Stage stage{
                 .output = output, .target = target, .import = {.narrows_doubles = narrow_doubles}, .check = check};
             if (nb::isinstance<nb::bytes>(model)) {
               stage.content = copy_bytes(nb::borrow<nb::bytes>(model));
             } else {
               stage.input = nb::cast<std::filesystem::path>(model);
             }
             if (optimize) stage.passes = default_passes();
             new (self) Stage(std::move(stage));
           })
      .def("count_inputs", [](const Stage& stage) { return tools::import_input(stage).module.main().inputs.size(); })
      .def("set_data",
           [](Stage& stage, const std::vector<nb::bytes>& arguments) {
             for (const nb::bytes& argument : arguments)
               stage.data.arguments.emplace_back(argument.c_str(), argument.size());
           })
      .def("set_images",
           [](Stage& stage, const nb::kwargs& options) { tools::open_input([&] { set_images(stage, options); }); })
      .def("quantize", [](Stage& stage,
                          const nb::kwargs& options) { tools::open_input([&] { set_quantization(stage, options); }); })
      .def("run", run_stage, nb::arg(), nb::arg(), nb::arg().none());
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
  hone::bind_compiler(scope);
  hone::bind_language_models(scope);
}
