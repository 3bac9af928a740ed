// The flags that several commands share. Like quantize_command.h it is a header, since CLI11 is slow to compile.
#pragma once

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <map>

#include "backends/backends.h"
#include "commands.h"
#include "runtime/thread_pool.h"
#include "tools/commands/own_options.h"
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

inline void add_options(CLI::App& command, const OptionList& options) {
  using enum Option::Form;
  for (const Option& option : options) {
    std::string flag = "--" + std::string(option.name);
    std::ranges::replace(flag, '_', '-');
    const auto set = [flag, option](const std::vector<std::string>& values) {
      try {
        for (Value value : option.form == kList ? std::vector{join(values, ",")} : values) option.set(value);
      } catch (const Error& error) {
        throw CLI::ValidationError(flag, error.what());
      }
    };
    const std::string help(option.help);
    if (option.form == kSwitch) {
      command.add_flag_callback(
          flag, [set] { set({"True"}); }, help);
      continue;
    }
    CLI::Option* added = option.form == kValue ? command.add_option_function<std::string>(
                                                     flag, [set](Value value) { set({value}); }, help)
                                               : command.add_option_function<std::vector<std::string>>(flag, set, help)
                                                     ->allow_extra_args(option.form == kList);
    added->type_name(std::string(option.placeholder));
  }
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
  add_options(command, {narrowing_option(import)});
}

inline void add_data(CLI::App& command, DataRequest& data, const std::string& purpose) {
  command
      .add_option("--data", data.arguments,
                  purpose + ": a .npy file or a folder of files for each input; or one .npz, HDF5 or list file")
      ->type_name("[NAME=]PATH");
  add_options(command, picture_options(data.images));
}

inline void add_page(CLI::App& command, std::filesystem::path& page) {
  add_path(command, "--report", page, "Write a page with the graph and its charts")->type_name("FILE.html");
}

inline void add_no_check(CLI::App& command, bool& check) {
  command.add_flag_callback(
      "--no-check", [&check] { check = false; }, "Write the model even if its answers were not kept");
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
  add_options(command, output_options(request.stage));
  add_no_check(command, request.stage.check);
  add_import_options(command, request.stage.import);
  add_engine_options(command, request.engine, kAllCores);
  command.add_flag("--json", request.stage.report.as_json, "Print JSON");
}

}  // namespace hone::tools
