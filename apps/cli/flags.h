// The flags that several commands share. Like quantize_command.h it is a header, since CLI11 is slow to compile.
#pragma once

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <map>

#include "backends/backends.h"
#include "commands.h"
#include "passes/targets/target.h"
#include "runtime/thread_pool.h"
#include "tools/commands/stage.h"
#include "tools/data/input_files.h"
#include "tools/text/console.h"

namespace hone::tools {

inline constexpr int kAllCores = 0;
inline constexpr const char* kAnyModel =
    "A .tflite, .circle, .onnx, .gguf or frozen .pb model, a SavedModel, an nnpackage or a Hugging Face folder";

inline CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& purpose,
                             const std::string& example) {
  return *app.add_subcommand(name, purpose)->footer(fmt::format("Example:\n  hone {} {}", name, example));
}

inline CLI::Option* add_path(CLI::App& command, const std::string& name, std::filesystem::path& path,
                             const std::string& help) {
  return command
      .add_option_function<std::string>(
          name, [&path](const std::string& value) { path = value; }, help)
      ->type_name("PATH");
}

template <class T>
void add_choice(CLI::App& command, const std::string& name, T& target, const std::map<std::string, T>& choices,
                const std::string& help) {
  std::vector<std::string> names;
  names.reserve(choices.size());
  for (const auto& choice : choices) names.push_back(choice.first);
  command
      .add_option_function<std::string>(
          name, [&target, choices](const std::string& value) { target = choices.at(value); }, help)
      ->check(CLI::IsMember(names));
}

inline CLI::Option* add_backends(CLI::App& command, EngineOptions& engine, const std::string& help) {
  engine.on_warning = once_each(print_warning);
  return command.add_option("--backend", engine.backend, help)->type_name("NAME,...")->each(parse_backends);
}

inline void add_node_rules(CLI::App& command, EngineOptions& engine) {
  const auto add = [&](const std::string& flag, std::vector<NodeRule>& rules, const std::string& help) {
    const auto parse = [flag, &rules](const std::vector<std::string>& arguments) {
      for (const std::string& argument : arguments) {
        const std::size_t colon = argument.find(':');
        if (colon == std::string::npos) throw CLI::ValidationError(flag, "it takes BACKEND:NODES, such as cpu:SOFTMAX");
        rules.push_back({argument.substr(0, colon), argument.substr(colon + 1)});
      }
    };
    command.add_option_function<std::vector<std::string>>(flag, parse, help)
        ->type_name("BACKEND:NODES")
        ->allow_extra_args(false)
        ->needs("--backend");
  };
  add("--pin", engine.pins, "Run nodes on this backend; NODES is an output's name, an operator or #NUMBER");
  add("--exclude", engine.exclusions, "Keep nodes from this backend");
}

inline void add_engine_options(CLI::App& command, EngineOptions& engine, int threads) {
  engine.threads = threads;
  add_backends(command, engine, "The backends that run the model, in order of preference; see 'hone backends'")
      ->capture_default_str();
  command.add_option("--threads", engine.threads, "The number of threads; 0 is one for each core")
      ->check(CLI::Range(0, kMaxThreads).description(""))
      ->capture_default_str();
}

inline CLI::Option* add_input_shapes(CLI::App& command, ImportOptions& import) {
  const auto add = [&import](const std::vector<std::string>& arguments) {
    try {
      for (const std::string& argument : arguments) add_input_shape(import, argument);
    } catch (const Error& error) {
      throw CLI::ValidationError("--input-shape", error.what());
    }
  };
  return command
      .add_option_function<std::vector<std::string>>("--input-shape", add, "Fix an input's shape, such as ids=1,128")
      ->type_name("[NAME=]SIZES")
      ->allow_extra_args(false);
}

inline void add_import_options(CLI::App& command, ImportOptions& import) {
  add_input_shapes(command, import);
  const auto add_names = [&](const std::string& flag, std::vector<std::string>& names, const std::string& help) {
    command.add_option(flag, names, help)->type_name("NAME,...")->delimiter(',')->allow_extra_args(false);
  };
  add_names("--inputs", import.inputs, "The inputs, in order; a frozen graph is cut at them");
  add_names("--outputs", import.outputs, "The outputs, in order; a frozen graph is cut at them");
  command.add_flag("--narrow-doubles", import.narrows_doubles, "Do the model's float64 arithmetic in float32");
}

inline void add_image_options(CLI::App& command, ImageOptions& images) {
  command.add_option("--mean", images.mean, "Subtracted from pixels; one value, or one for each channel")
      ->delimiter(',');
  command.add_option("--std", images.deviation, "Then divides them; with values under 1, both are for pixels of 0..1")
      ->delimiter(',');
  command.add_flag("--bgr", images.is_bgr, "The model takes blue first; --mean and --std are in its order");
  const auto set_resize = [&images](const std::string& name) {
    try {
      images.resize = parse_resize(name);
    } catch (const Error& error) {
      throw CLI::ValidationError("--resize", error.what());
    }
  };
  command.add_option_function<std::string>("--resize", set_resize, "stretch, which is the default, crop or letterbox")
      ->type_name("HOW");
  command
      .add_option_function<double>(
          "--crop-fraction", [&images](double value) { images.crop_fraction = value; },
          "Crop to this part of the picture's centre; 224 from 256 is 0.875")
      ->type_name("F");
}

inline void add_data(CLI::App& command, DataRequest& data, const std::string& purpose) {
  command
      .add_option("--data", data.arguments,
                  purpose + ": a .npy file or a folder of files for each input; or one .npz, HDF5 or list file")
      ->type_name("[NAME=]PATH");
  add_image_options(command, data.images);
}

inline void add_page(CLI::App& command, std::filesystem::path& page) {
  add_path(command, "--report", page, "Write a page with the graph and its charts")->type_name("FILE.html");
}

inline void add_no_check(CLI::App& command, bool& check) {
  command.add_flag_callback(
      "--no-check", [&check] { check = false; }, "Write the model even if its answers were not kept");
}

inline void add_target(CLI::App& command, std::string& target) {
  const auto set = [&target](const std::string& name) {
    try {
      target = find_target(name).name;
    } catch (const Error& error) {
      throw CLI::ValidationError("--target", error.what());
    }
  };
  command
      .add_option_function<std::string>("--target", set,
                                        "What is to load the file: litert, which is the default, a version such as "
                                        "tflite-2.14, tflite-micro, onert or c")
      ->type_name("RUNTIME");
}

struct StageRequest {
  Stage stage{.passes = default_passes()};
  EngineOptions engine;
};

inline void add_stage_options(CLI::App& command, StageRequest& request) {
  request.stage.name = command.get_name();
  add_path(command, "IN", request.stage.input, kAnyModel)->required();
  add_path(command, "OUT", request.stage.output, "The model to write; its extension chooses the format")->required();
  command.add_flag_callback(
      "--no-optimize", [&request] { request.stage.passes.clear(); }, "Keep the operators as they are");
  command.add_flag_callback(
      "--nhwc-io",
      [&request] {
        request.stage.passes.insert(request.stage.passes.end(), {{Pass::kNhwcInputs}, {Pass::kNhwcOutputs}});
      },
      "Turn NCHW inputs and outputs into NHWC ones");
  command.add_flag("--fold-normalization", request.stage.folds_normalization,
                   "Put --mean, --std and --bgr into the model, which then takes raw pixels");
  add_path(command, "--labels", request.stage.labels, "Store the names of the classes in this file with the model");
  add_target(command, request.stage.target);
  add_no_check(command, request.stage.check);
  add_import_options(command, request.stage.import);
  add_engine_options(command, request.engine, kAllCores);
  command.add_flag("--json", request.stage.report.as_json, "Print JSON");
}

}  // namespace hone::tools
