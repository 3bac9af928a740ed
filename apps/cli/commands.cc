// The flags and help of the commands. The work is in src/tools.

#include "commands.h"

#include <memory>

#include "base/text.h"
#include "flags.h"
#include "formats/text/spelling.h"
#include "generate_command.h"
#include "one_commands.h"
#include "quantize_command.h"
#include "tools/bench/report.h"
#include "tools/commands/codegen.h"
#include "tools/commands/json.h"
#include "tools/commands/operator_table.h"
#include "tools/commands/run.h"
#include "tools/commands/stage.h"
#include "tools/compare/compare.h"
#include "tools/evaluate/evaluate.h"
#include "tools/inspect/dump.h"
#include "tools/one_compat/config/config.h"
#include "tools/one_compat/config/installation.h"
#include "tools/package/pack.h"
#include "tools/package/package.h"
#include "tools/report/page.h"
#include "tools/text/console.h"
#include "tools/text/file_names.h"

namespace hone::tools {
namespace {

void add_precision(CLI::App& command, EngineOptions& engine) {
  add_choice(command, "--precision", engine.precision, {{"exact", Precision::kExact}, {"fast", Precision::kFast}},
             "fast lets floats be rounded to 16 bits where the device gains by it; the default is exact");
}

void add_cache_folder(CLI::App& command, EngineOptions& engine) {
  add_path(command, "--cache-folder", engine.cache_folder, "Keep the packed weights there, for a quicker start");
}

void add_inputs(CLI::App& command, std::vector<std::string>& inputs, ImageOptions& images) {
  command.add_option("--input", inputs, "A .npy, image, .wav or raw file; one for each input")
      ->type_name("[NAME=]FILE");
  add_options(command, picture_options(images));
}

OwnCommand parse_own_command(std::vector<std::string> words);

void add_build(CLI::App& app) {
  const auto config = std::make_shared<std::filesystem::path>();
  const auto settings = std::make_shared<BuildSettings>(BuildSettings{.host = command_host()});
  CLI::App& command = add_command(app, "build", "Run the stages of a config of ONE", "-C model.cfg");
  add_path(command, "-C,--config", *config, "An INI file with a [one-build] or [onecc] section")->required();
  add_input_shapes(command, settings->import);
  add_data(command, settings->data, "Inputs for the check");
  add_options(command, {target_option(settings->target)});
  add_no_check(command, settings->check);
  add_engine_options(command, settings->engine, kAllCores);
  command.callback([config, settings] {
    Build build;
    add_config(build, *config, {parse_own_command});
    build.run(*settings);
  });
}

void add_convert(CLI::App& app) {
  const auto request = std::make_shared<StageRequest>();
  CLI::App& command =
      add_command(app, "convert", "Optimise a model, and write it as TFLite or Circle", "model.onnx model.tflite");
  add_data(command, request->stage.data, "Inputs for the check");
  add_stage_options(command, *request);
  command.callback([request] { run_stage(request->stage, request->engine, command_host()); });
}

void add_compare(CLI::App& app) {
  const auto request = std::make_shared<CompareRequest>();
  CLI::App& command = add_command(app, "compare", "Run two models on the same inputs, and compare their outputs",
                                  "model.onnx model.tflite --layers");
  add_path(command, "A", request->a, kAnyModel)->required();
  add_path(command, "B", request->b, "The model to hold against it")->required();
  add_data(command, request->data, "Inputs of A, in place of drawn ones");
  command.add_flag("--layers", request->layers, "Also compare the inner tensors, and name the first that departs");
  add_page(command, request->page);
  command
      .add_option_function<double>(
          "--tolerance",
          [request](double value) {
            if (!(value >= 0)) throw CLI::ValidationError("--tolerance", "it must be 0 or more");
            request->tolerance = value;
          },
          "The error to allow, relative to a tensor's largest value")
      ->type_name("T");
  const CLI::Option* json = command.add_flag("--json")->description("Print JSON");
  add_import_options(command, request->import);
  add_engine_options(command, request->engine, kAllCores);
  command.callback([request, json] {
    const CompareReport report = compare_models(*request, command_host());
    print_result(json->as<bool>() ? format_json(report) : format_comparison(report));
    require_agreement(*request, report);
  });
}

void add_evaluate(CLI::App& app) {
  const auto request = std::make_shared<EvaluateRequest>();
  CLI::App& command =
      add_command(app, "evaluate", "Measure the accuracy of classifiers, or the perplexity of language models",
                  "model.onnx small.tflite --data test.npy --truth classes.npy");
  command.add_option("MODEL", request->models, kAnyModel)->type_name("PATH")->required();
  add_data(command, request->data, "The samples, or a file of text");
  command.get_option("--data")->required();
  add_path(command, "--truth", request->truth,
           "Their classes, in a .npy or text file; by default the data's subfolders");
  add_path(command, "--labels", request->labels, "The names of the classes, one a line, where the truth has names");
  add_count(command, "--windows", request->windows, 1, "Score only so many windows of a text");
  add_count(command, "--window-tokens", request->window_tokens, 2, "The length of a window; 512 by default");
  const CLI::Option* json = command.add_flag("--json")->description("Print JSON");
  add_import_options(command, request->import);
  add_engine_options(command, request->engine, kAllCores);
  command.callback([request, json] {
    const auto print = [&](const auto& evaluation) {
      print_result(json->as<bool>() ? format_json(evaluation) : format_evaluation(evaluation));
    };
    const std::optional<TextEvaluation> on_text = evaluate_on_text(*request, command_host());
    if (on_text) return print(*on_text);
    require(!request->windows && !request->window_tokens,
            "--windows and --window-tokens are for a language model and one file of text");
    print(evaluate_models(*request, command_host()));
  });
}

void add_inspect(CLI::App& app) {
  const auto model = std::make_shared<std::filesystem::path>();
  CLI::App& command = add_command(app, "inspect", "Print a model's operators, tensors and totals", "model.tflite");
  add_path(command, "MODEL", *model, kAnyModel)->required();
  const CLI::Option* json = command.add_flag("--json")->description("Print JSON");
  const auto import = std::make_shared<ImportOptions>();
  add_import_options(command, *import);
  const auto page = std::make_shared<std::filesystem::path>();
  add_page(command, *page);
  const auto engine = std::make_shared<EngineOptions>();
  const CLI::Option* backends = add_backends(command, *engine, "Print which of these backends runs each node, and why");
  add_node_rules(command, *engine);
  const auto target = std::make_shared<std::string>();
  add_options(command, {target_option(*target)});
  command.callback([model, import, json, page, engine, backends, target] {
    if (!page->empty()) check_page_path(*page);
    Inspection inspection = inspect(*model, *import, *target);
    if (*backends) inspection.placement = place(open_path(*model, *import).module, *engine);
    if (!page->empty()) write_page(*page, format_page(inspection, model->string()));
    if (json->as<bool>()) return print_result(format_json(inspection));
    print_result(inspection.placement ? format_placement(*inspection.placement) : format_dump(inspection));
  });
}

void add_run(CLI::App& app, OwnCommand& parsed) {
  const auto request = std::make_shared<RunRequest>();
  CLI::App& command = add_command(app, "run", "Run a model once on files",
                                  "model.tflite --input bird.jpg --mean 127.5 --std 127.5 --labels labels.txt");
  add_path(command, "MODEL", request->model, kAnyModel)->required();
  add_inputs(command, request->inputs, request->images);
  add_path(command, "--output-dir", request->output_folder, "Write one .npy file for each output into this folder");
  add_path(command, "--labels", request->labels, "Print the top five, with the names in this file, one a line");
  add_import_options(command, request->import);
  add_engine_options(command, request->engine, 1);
  add_node_rules(command, request->engine);
  add_precision(command, request->engine);
  add_cache_folder(command, request->engine);
  command.callback([request, &parsed] { parsed = {request->model, [request] { run_model(*request); }}; });
}

void add_bench(CLI::App& app, OwnCommand& parsed) {
  constexpr int kMaxRuns = 1'000'000;
  const auto request = std::make_shared<BenchRequest>();
  CLI::App& command =
      add_command(app, "bench", "Time a model on random inputs, or on files", "model.tflite --threads 2 --profile");
  add_path(command, "MODEL", request->model, kAnyModel)->required();
  add_inputs(command, request->inputs, request->images);
  command.add_option("--runs", request->runs, "The number of timed runs; by default a second's worth")
      ->check(CLI::Range(1, kMaxRuns).description(""));
  command.add_flag("--profile", request->profile, "Also time each step, against the core's peak");
  const CLI::Option* json = command.add_flag("--json")->description("Print JSON");
  add_import_options(command, request->import);
  add_engine_options(command, request->engine, 1);
  add_node_rules(command, request->engine);
  add_precision(command, request->engine);
  add_cache_folder(command, request->engine);
  command.callback([request, json, &parsed] {
    parsed = {request->model, [request, as_json = json->as<bool>()] {
                const Benchmark result = benchmark(*request);
                print_result(as_json ? format_json(result) : format_benchmark(result));
              }};
  });
}

void add_codegen(CLI::App& app, OwnCommand& parsed) {
  const auto request = std::make_shared<CodegenRequest>();
  CLI::App& command =
      add_command(app, "codegen", "Write a model as C for a microcontroller", "model.tflite firmware --prefix wake");
  add_path(command, "MODEL", request->model, kAnyModel)->required();
  add_path(command, "DIR,-o", request->folder, "The folder for PREFIX.h and PREFIX.c, as DIR or after -o")->required();
  command.add_option("--prefix", request->options.prefix, "Of the files and the functions")
      ->type_name("NAME")
      ->capture_default_str();
  command
      .add_option_function<std::string>(
          "--max-ram", [request](const std::string& text) { request->options.max_ram = parse_byte_count(text); },
          "A budget for the arena, such as 40000 or 64K")
      ->type_name("BYTES");
  command.add_flag("--keep-inputs", request->options.keep_inputs, "Do not let a run overwrite its inputs");
  command.add_flag("--json", request->as_json, "Print JSON");
  add_import_options(command, request->import);
  command.callback([request, &parsed] {
    codegen::check_prefix(request->options.prefix);
    check_can_make_folder(request->folder);
    parsed = {request->model, [request] { run_codegen(*request); }};
  });
}

void add_pack(CLI::App& app) {
  const auto paths = std::make_shared<std::vector<std::string>>();
  CLI::App& command = add_command(app, "pack", "Put models into an nnpackage", "model.circle model.zip");
  command
      .add_option(
          "PATHS", *paths,
          "MODEL... PACKAGE: .tflite or .circle files, or a .conn.json of one-partition; then a folder or a .zip")
      ->type_name("")
      ->expected(2, -1)
      ->required();
  const CLI::Option* json = command.add_flag("--json")->description("Print JSON");
  command.callback([paths, json] { run_pack({{paths->begin(), paths->end() - 1}, paths->back(), json->as<bool>()}); });
}

/// These can be the backend of a stage, so they are not run as they are parsed.
void add_backend_commands(CLI::App& app, OwnCommand& parsed) {
  for (const auto add : {add_run, add_bench, add_codegen}) add(app, parsed);
}

void add_ops(CLI::App& app) {
  add_command(app, "ops", "List the operators, with their types and backends", "| grep CONV").callback([] {
    print_result(format_operator_table());
  });
}

void add_backend_list(CLI::App& app) {
  CLI::App& command = add_command(app, "backends", "List the backends, and what each finds on this machine", "--json");
  const CLI::Option* json = command.add_flag("--json")->description("Print JSON");
  command.callback([json] {
    const std::vector<BackendStatus> backends = survey_backends();
    print_result(json->as<bool>() ? format_json(backends) : format_backends(backends));
  });
}

std::string explain(CLI::App& app, const CLI::ParseError& error) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  if (!chosen.empty()) return fmt::format("{}; see 'hone {} --help'", error.what(), chosen[0]->get_name());
  const std::vector<std::string> words = app.remaining();
  if (words.empty()) return "no command is given; see 'hone --help'";
  std::vector<std::string_view> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  return fmt::format("there is no command {}; did you mean '{}'?", quote(words[0]), nearest_name(words[0], names));
}

void parse(CLI::App& app, std::vector<std::string> words) {
  std::ranges::reverse(words);
  try {
    app.require_subcommand(1)->parse(words);
  } catch (const CLI::Success& request) {
    app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw UsageError(explain(app, error));
  }
}

OwnCommand parse_own_command(std::vector<std::string> words) {
  CLI::App app("", "hone");
  OwnCommand parsed{.run = [] {}};
  add_backend_commands(app, parsed);
  parse(app, std::move(words));
  return parsed;
}

void run_hone(std::vector<std::string> words) {
  CLI::App app("Hone compiles neural networks for devices, and runs them.", "hone");
  app.set_version_flag("--version", "hone " HONE_VERSION, "Print the version");
  OwnCommand parsed{.run = [] {}};
  for (const auto add : {add_build, add_convert, add_quantize, add_compare, add_evaluate, add_generate, add_inspect})
    add(app);
  add_backend_commands(app, parsed);
  for (const auto add : {add_pack, add_backend_list, add_ops}) add(app);
  app.footer(
      "It also answers to the names of ONE's commands; see 'onecc --help'.\n\n"
      "Example:\n  hone quantize model.tflite small.tflite --data samples.npy\n  hone bench small.tflite");
  parse(app, std::move(words));
  parsed.run();
}

}  // namespace

void run_command(std::vector<std::string> words) {
  if (!words.empty()) words[0] = std::filesystem::path(words[0]).filename();
  if (!words.empty() && !is_one_command(words[0])) words.erase(words.begin());
  if (!words.empty() && is_one_command(words[0])) {
    run_one_command(std::move(words), {parse_own_command});
  } else {
    run_hone(std::move(words));
  }
}

}  // namespace hone::tools
