// The stages that hand their arguments to a backend: a command of Hone's own, or a vendor's program.

#include <algorithm>

#include "base/split_list.h"
#include "formats/text/text_file.h"
#include "tools/one_compat/config/command_schema.h"
#include "tools/one_compat/config/installation.h"
#include "tools/one_compat/config/tasks.h"

namespace hone::tools {
namespace {

using Words = std::vector<std::string>;

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

bool is_flag(const std::string& word) { return word.size() > 1 && word[0] == '-' && (word[1] < '0' || word[1] > '9'); }

/// `given`, and then the config's words without the flags that `given` has too. A backend's flags are unknown, so a
/// flag is taken to have a value if it has one in `given`.
Words override_flags(const Words& configured, const Words& given) {
  const auto name_of = [](const std::string& word) { return word.substr(0, word.find('=')); };
  Words words = given;
  for (auto word = configured.begin(); word != configured.end(); ++word) {
    const auto same = is_flag(*word) ? std::ranges::find(given, name_of(*word), name_of) : given.end();
    if (same == given.end()) {
      words.push_back(*word);
      continue;
    }
    const auto precedes_value = [](auto flag, const Words& all) { return flag + 1 != all.end() && !is_flag(flag[1]); };
    const bool takes_value = *same != name_of(*same) || precedes_value(same, given);
    if (takes_value && *word == name_of(*word) && precedes_value(word, configured)) ++word;
  }
  return words;
}

class BackendTask : public Task {
 public:
  void check_files(const IniSection& section, PlannedFiles& files) const override {
    for (const OwnCommand& call : calls_) {
      if (call.model.empty()) {
        files.add_any();
      } else {
        in_context([&] { return describe_section(section); }, [&] { files.check_input(call.model); });
      }
    }
  }

  void run(const BuildSettings& /*settings*/) const override {
    for (const OwnCommand& call : calls_) call.run();
  }

 protected:
  void add_own_command(const Words& words, const TaskContext& context) {
    calls_.push_back(context.parse_own_command(words));
  }

  void add_program(const std::string& name, const Words& arguments, const TaskContext& context) {
    calls_.push_back(
        {.run = [program = find_program(name, context.search_path), arguments] { run_program(program, arguments); }});
  }

 private:
  /// That of a vendor's program has no model.
  std::vector<OwnCommand> calls_;
};

/// one-codegen and one-profile.
class ToolTask : public BackendTask {
 public:
  struct Tool {
    /// Of the names of vendors' programs.
    std::string suffix;
    std::string schema;
    std::string own_backend;
    Words own_command;
    std::string_view backend_help;
  };

  explicit ToolTask(Tool tool) : tool_(std::move(tool)) {}

  void read(const IniSection& section, const TaskContext& context) override {
    const auto in_section = [&](const auto& body) {
      return in_context([&] { return describe_section(section); }, body);
    };
    const Words listed =
        section.find("backends") == nullptr ? Words() : split_fields(section.value_of("backends"), ',');
    const std::string target = context.target.empty() ? section.value_of("target") : context.target;
    const bool has_command = !listed.empty() || section.find("command") != nullptr || !context.final_arguments.empty();
    std::optional<CommandSchema> schema;
    if (!has_command && !target.empty() && !section.place.empty())
      in_section([&] { schema = find_schema(chosen_commands(section, {}, target, context)[0].first); });

    OptionList table = options();
    for (const std::string& backend : listed) table.push_back({backend});
    if (schema) append(table, schema->options());
    apply_options(section, table);
    in_section([&] {
      if (schema)
        return add_program(schema->program(),
                           override_flags(schema->arguments(section, target), context.loose_arguments), context);
      for (const auto& [backend, command] : chosen_commands(section, listed, target, context))
        add(backend, target, command, context);
    });
  }

 private:
  /// Each is a backend, and the arguments that the section has for it.
  using Commands = std::vector<std::pair<std::string, std::string>>;

  OptionList own_options() override {
    return {
        {.name = "backend", .help = tool_.backend_help, .letter = 'b'},
        {.name = "target", .help = "A target of the backend, which is given to it as --target", .letter = 'T'},
        {.name = "command", .form = Option::Form::kKeyOnly},
        {.name = "backends", .form = Option::Form::kKeyOnly},
    };
  }

  std::optional<CommandSchema> find_schema(const std::string& backend) const {
    const std::filesystem::path file = installed_file("backends/command", backend) / tool_.schema;
    std::error_code ignored;
    return std::filesystem::exists(file, ignored) ? std::optional<CommandSchema>(file) : std::nullopt;
  }

  static Commands chosen_commands(const IniSection& section, const Words& listed, const std::string& target,
                                  const TaskContext& context) {
    Commands commands;
    for (const std::string& backend : listed) commands.emplace_back(backend, section.value_of(backend));
    for (const char* key : {"backend", "command"})
      require(listed.empty() || section.find(key) == nullptr, "'{}' and 'backends' exclude each other", key);
    if (listed.empty()) {
      std::string backend = section.find("backend") != nullptr ? section.value_of("backend") : context.backend;
      require(!backend.empty() || !target.empty(), "it needs the option 'backend', or a target");
      commands.emplace_back(backend.empty() ? backend_of_target(target) : backend, section.value_of("command"));
    }
    if (!context.backend.empty()) {
      std::erase_if(commands, [&](const auto& command) { return command.first != context.backend; });
      require(!commands.empty(), "it has no command for the backend {}", quote(context.backend));
    }
    require(commands.size() == 1 || (context.loose_arguments.empty() && context.final_arguments.empty()),
            "it has several backends, so -b must say which one the arguments are for");
    return commands;
  }

  void add(const std::string& backend, const std::string& target, const std::string& command,
           const TaskContext& context) {
    const Words arguments = context.final_arguments.empty()
                                ? override_flags(split_words(command), context.loose_arguments)
                                : context.loose_arguments + context.final_arguments;
    require(!arguments.empty(), "there are no arguments for the backend {}", quote(backend));
    if (backend == tool_.own_backend) return add_own_command(tool_.own_command + arguments, context);
    add_program(backend + tool_.suffix, (target.empty() ? Words() : Words{"--target", target}) + arguments, context);
  }

  Tool tool_;
};

class InferTask : public BackendTask {
 public:
  void read(const IniSection& section, const TaskContext& context) override {
    apply_options(section, options());
    const Words arguments =
        override_flags(split_words(section.value_of("command")), context.loose_arguments + context.final_arguments);
    in_context([&] { return describe_section(section); },
               [&] {
                 const std::string driver = chosen_driver(section, context);
                 if (driver == "hone-infer" || driver == "hone") {
                   add_own_command(Words{"run"} + arguments, context);
                 } else {
                   add_program(driver, arguments, context);
                 }
                 if (!script_.empty()) add_program("python3", script_, context);
               });
  }

  void check_files(const IniSection& section, PlannedFiles& files) const override {
    if (!script_.empty() && !is_flag(script_[0]))
      in_context([&] { return describe_section(section); }, [&] { files.check_input(script_[0]); });
    BackendTask::check_files(section, files);
  }

 private:
  OptionList own_options() override {
    const auto set_script = [&](Value value) { script_ = split_words(value); };
    return {
        {.name = "driver", .help = "The name of a vendor's program; or hone, for 'hone run'", .letter = 'd'},
        {.name = "backend", .help = "The same as --driver NAME-infer", .letter = 'b'},
        {"post-process", "A Python script and its arguments, to run afterwards", set_script},
        {"post_process", "", set_script},
        {.name = "command", .form = Option::Form::kKeyOnly},
    };
  }

  static std::string chosen_driver(const IniSection& section, const TaskContext& context) {
    const IniEntry* driver = section.find("driver");
    const bool is_driver_a_flag = driver != nullptr && driver->place.empty();
    const bool has_two_flags = is_driver_a_flag && !context.backend.empty();
    const bool has_two_keys = driver != nullptr && !is_driver_a_flag && section.find("backend") != nullptr;
    require(!has_two_flags && !has_two_keys, "'driver' and 'backend' exclude each other");
    if (!context.backend.empty()) return context.backend + "-infer";
    if (driver != nullptr) return driver->value;
    require(section.find("backend") != nullptr, "it needs the option 'driver'");
    return section.value_of("backend") + "-infer";
  }

  Words script_;
};

}  // namespace

std::unique_ptr<Task> codegen_task() {
  return std::make_unique<ToolTask>(
      ToolTask::Tool{"-compile",
                     "codegen.py",
                     "c",
                     {"codegen"},
                     "c, for 'hone codegen'; or NAME, for a vendor's program NAME-compile"});
}

std::unique_ptr<Task> profile_task() {
  return std::make_unique<ToolTask>(
      ToolTask::Tool{"-profile",
                     "profile.py",
                     "hone",
                     {"bench", "--profile"},
                     "hone, for 'hone bench'; or NAME, for a vendor's program NAME-profile"});
}

std::unique_ptr<Task> infer_task() { return std::make_unique<InferTask>(); }

}  // namespace hone::tools
