#include "one_commands.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "backends/backends.h"
#include "flags.h"
#include "formats/text/spelling.h"
#include "tools/one_compat/config/config.h"

namespace hone::tools {
namespace {

using Words = std::vector<std::string>;

constexpr std::string_view kPrefix = "one-";
constexpr std::string_view kImporterPrefix = "one-import-";

/// False if the help or the version was asked for, and is printed.
bool parse(CLI::App& app, const std::string& example, const Words& words) {
  app.set_version_flag("-v,--version", app.get_name() + " (hone " HONE_VERSION ")", "Print the version");
  app.footer(app.get_footer() + fmt::format("Example:\n  {} {}", app.get_name(), example));
  try {
    app.parse(Words(words.rbegin(), words.rend()));
    return true;
  } catch (const CLI::Success& request) {
    app.exit(request);
    return false;
  } catch (const CLI::ParseError& error) {
    throw UsageError(fmt::format("{}; see '{} --help'", error.what(), app.get_name()));
  }
}

void run(const Build& build) {
  const BuildSettings settings{.engine = {.threads = 0, .on_warning = once_each(print_warning)},
                               .host = command_host()};
  build.run(settings);
}

/// A flag that is repeated has its last value, as in ONE.
CLI::Option* add_text(CLI::App& app, const std::string& names, std::string& target, const std::string& help) {
  return app.add_option(names, target, help)->take_last();
}

void add_flag(CLI::App& app, const Option& option, std::vector<IniEntry>& flags) {
  const std::string key(option.name);
  const std::string help(option.help);
  const std::string names =
      (option.letter == 0 ? "" : fmt::format("-{},", option.letter)) + (key.size() == 1 ? "-" : "--") + key;
  CLI::Option* flag = option.form == Option::Form::kSwitch
                          ? app.add_flag(names)->description(help)
                          : app.add_option(names)->description(help)->type_name(std::string(option.placeholder));
  flag->take_all()->each([&flags, key, form = option.form](Value value) {
    const bool is_list = form == Option::Form::kList;
    if ((is_list || form == Option::Form::kRepeated) && !flags.empty() && flags.back().key == key) {
      flags.back().value += (is_list ? "," : " ") + value;
    } else {
      flags.push_back({key, value});
    }
  });
  if (help.empty()) flag->group("");
}

void refuse_unknown_flag(const StageKind& kind, const OptionList& options, const std::string& word) {
  std::vector<std::string_view> names(options.size());
  std::ranges::transform(options, names.begin(), &Option::name);
  if (!word.starts_with("--"))
    throw UsageError(fmt::format("{} was not expected; see '{} --help'", quote(word), kind.name));
  throw UsageError(fmt::format("{} has no option {}; did you mean '--{}'?", kind.name, quote(word),
                               nearest_name(word.substr(2, word.find('=') - 2), names)));
}

void run_stage_command(const StageKind& kind, Words words, TaskContext context) {
  if (const auto end = std::ranges::find(words, "--"); kind.has_backend && end != words.end()) {
    context.final_arguments.assign(end + 1, words.end());
    words.erase(end, words.end());
  }
  CLI::App app(std::string(kind.purpose), std::string(kind.name));
  StageCommand command;
  std::string config;
  add_text(app, "-C,--config", config, "A config, whose section has the options that no flag sets");
  add_text(app, "-S,--section", command.section, "That section, if it has another name than the command");
  const std::unique_ptr<Task> task = kind.make();
  const OptionList options = task->options();
  for (const Option& option : options) {
    if (option.form != Option::Form::kKeyOnly) add_flag(app, option, command.flags);
  }
  if (kind.has_backend) app.footer("All other arguments, and those after --, are for the backend.\n\n");
  if (!parse(*app.allow_extras(), std::string(kind.example), words)) return;
  context.loose_arguments = app.remaining();
  if (!kind.has_backend && !context.loose_arguments.empty())
    refuse_unknown_flag(kind, options, context.loose_arguments[0]);
  command.config = parse_path(config);
  Build build;
  add_stage_command(build, kind, command, context);
  run(build);
}

/// "  import tf    Import ...", for the stages whose names start with `prefix`.
std::string list_commands(std::string_view prefix) {
  std::string text = "Commands:\n";
  for (const StageKind& kind : stage_kinds()) {
    if (!kind.name.starts_with(prefix)) continue;
    std::string words(kind.name.substr(prefix.size()));
    std::ranges::replace(words, '-', ' ');
    text += fmt::format("  {:<28}{}\n", words, kind.purpose);
  }
  return text + "\n";
}

/// onecc, and one-build, which is its older name.
void run_driver(const std::string& name, const Words& words, TaskContext context) {
  CLI::App app("Run the stages of a config or a workflow, or one command", name);
  std::string config;
  std::string workflow;
  std::string group;
  CLI::Option* config_flag = add_text(app, "-C,--config", config, "An INI file with a [onecc] or [one-build] section");
  CLI::Option* workflow_flag =
      add_text(app, "-W,--workflow", workflow, "A JSON file of workflows")->excludes(config_flag);
  add_text(app, "-O", group, "A group of options for one-optimize, as in -O1");
  add_text(app, "-b,--backend", context.backend, "The only backend of one-codegen and one-profile to run")
      ->excludes(workflow_flag);
  add_text(app, "-T,--target", context.target, "The target, in place of that of [backend]");
  app.add_flag("-V,--verbose")->description("No effect: all is said anyway");
  app.footer(list_commands(kPrefix));
  if (!parse(app, "-C model.cfg -O1", words)) return;
  if (config.empty() && workflow.empty()) throw UsageError(fmt::format("-C or -W is needed; see '{} --help'", name));
  if (!group.empty()) context.groups = {"O" + group};
  Build build;
  if (config.empty()) {
    add_workflows(build, parse_path(workflow), context);
  } else {
    add_config(build, parse_path(config), context);
  }
  run(build);
}

/// `one-import tf ...`, where a config may come before the format.
void run_import(Words words, const TaskContext& context) {
  const std::size_t position = words.size() > 2 && (words[0] == "-C" || words[0] == "--config") ? 2 : 0;
  if (position < words.size() && !words[position].starts_with('-')) {
    const StageKind& kind = find_stage_kind(std::string(kImporterPrefix) + words[position]);
    words.erase(words.begin() + static_cast<std::ptrdiff_t>(position));
    return run_stage_command(kind, words, context);
  }
  CLI::App app("Import a model of the format that the command names", "one-import");
  app.footer(list_commands(kImporterPrefix))->allow_extras();
  if (parse(app, "onnx -i model.onnx -o model.circle", words))
    throw UsageError("the model's format must come first; see 'one-import --help'");
}

}  // namespace

bool is_one_command(const std::string& name) {
  return name == "onecc" || name == "one-build" || name == "one-import" || std::ranges::count(stage_names(), name) > 0;
}

void run_one_command(std::vector<std::string> words, TaskContext context) {
  std::string name = words.front();
  words.erase(words.begin());
  if (name == "onecc" || name == "one-build") {
    if (words.empty() || words[0].starts_with('-')) return run_driver(name, words, std::move(context));
    name = std::string(kPrefix) + words.front();
    words.erase(words.begin());
  }
  if (name == "one-import") return run_import(words, context);
  run_stage_command(find_stage_kind(name), words, std::move(context));
}

}  // namespace hone::tools
