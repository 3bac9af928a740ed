// The stages that turn one model file into another.

#include "base/split_list.h"
#include "tools/commands/own_options.h"
#include "tools/data/input_files.h"
#include "tools/one_compat/config/stage_options.h"
#include "tools/one_compat/config/tasks.h"

namespace hone::tools {
namespace {

class ModelTask : public Task {
 public:
  explicit ModelTask(OptionList (*table)(Stage&)) : table_(table) {}

  void read(const IniSection& section, const TaskContext& /*context*/) override {
    stage_.name = section.name;
    apply_options(section, options());
  }

  void check_files(const IniSection& section, PlannedFiles& files) const override {
    check_key(section, "input_path", [&](Value) { files.check_input(stage_.input); });
    check_key(section, "output_path", [&](Value) { check_output_path(stage_.output); });
    const auto check_data = [&](std::string_view key, const std::string& file) {
      check_key(section, key, [&](Value) {
        if (!files.has(file)) find_data_format(file);
      });
    };
    for (const std::string& file : stage_.data.arguments) check_data("input_data", file);
    if (stage_.report.evaluate && !stage_.report.test_data.empty()) check_data("test_data", stage_.report.test_data);
    files.add(stage_.output);
  }

  void run(const BuildSettings& settings) const override {
    Stage stage = stage_;
    complete(stage);
    std::map<std::string, Shape>& shapes = stage.import.input_shapes;
    for (const auto& [name, shape] : settings.import.input_shapes) {
      if (name.empty() || shapes.contains("")) shapes.clear();
      shapes[name] = shape;
    }
    stage.check = settings.check;
    if (!settings.target.empty()) stage.target = settings.target;
    if (!stage.quantization) stage.data = settings.data;
    stage.data.images = settings.data.images.is_given() ? settings.data.images : stage_.data.images;
    run_stage(stage, settings.engine, settings.host);
  }

 protected:
  Stage& stage() { return stage_; }

 private:
  OptionList own_options() override { return table_(stage_); }
  /// With what is known only once the input is there.
  virtual void complete(Stage& /*stage*/) const {}

  OptionList (*table_)(Stage&);
  Stage stage_;
};

class ImportTask : public ModelTask {
 public:
  using ModelTask::ModelTask;

  void read(const IniSection& section, const TaskContext& context) override {
    ModelTask::read(section, context);
    if (const IniEntry* shapes = section.find("input_shapes"))
      at_key(section, *shapes, [&] { set_input_shapes(stage(), shapes->value); });
  }
};

/// "[1,2],[3,4]"
std::vector<Shape> parse_bracketed_shapes(Value value) {
  std::vector<std::string> parts = split_fields(value, ']');
  std::vector<Shape> shapes;
  for (std::size_t index = 0; index < parts.size(); ++index) {
    std::erase(parts[index], ' ');
    const std::string_view start = index == 0 ? "[" : ",[";
    if (index + 1 == parts.size() && parts[index].empty()) return shapes;
    if (!parts[index].starts_with(start)) break;
    shapes.push_back(parse_shape(parts[index].substr(start.size())));
  }
  fail("{} is not a list of shapes, such as [1,224,224,3],[1,10]", quote(value));
}

class ResizeTask : public ModelTask {
 public:
  ResizeTask() : ModelTask(file_options) {}

  void read(const IniSection& section, const TaskContext& context) override {
    ModelTask::read(section, context);
    check_key(section, "input_shapes");
  }

 private:
  OptionList own_options() override {
    OptionList options = file_options(stage());
    options.push_back({"input_shapes", "A shape for each input, as in [1,224,224,3],[1,10]",
                       [&](Value value) { shapes_ = parse_bracketed_shapes(value); }, 's'});
    return options;
  }

  void complete(Stage& stage) const override {
    const Graph graph = import_input(stage).module.main();
    require(graph.inputs.size() == shapes_.size(), "{}: input_shapes has {}, but the model has {}",
            stage.input.string(), count_of(shapes_.size(), "shape"), list_inputs(graph));
    for (std::size_t position = 0; position < shapes_.size(); ++position) {
      const std::string& name = graph.tensors[graph.inputs[position]].name;
      require(stage.import.input_shapes.emplace(name, shapes_[position]).second, "{}: two inputs are called {}",
              stage.input.string(), quote(name));
    }
  }

  std::vector<Shape> shapes_;
};

class OptimizeTask : public ModelTask {
 public:
  OptimizeTask() : ModelTask(optimize_options) {}

  void read(const IniSection& section, const TaskContext& context) override {
    ModelTask::read(with_group_options(section, context.groups), context);
  }
};

class QuantizeTask : public ModelTask {
 public:
  QuantizeTask() : ModelTask(quantize_options) {}

  void read(const IniSection& section, const TaskContext& context) override {
    ModelTask::read(section, context);
    in_context([&] { return describe_section(section); },
               [&] { finish_quantize_stage(stage(), section, stage().quantization.value_or(QuantizeOptions())); });
  }
};

}  // namespace

OptionList file_options(Stage& stage) {
  OptionList options = {
      {"input_path", "The model to read", [&](Value value) { stage.input = parse_path(value); }, 'i'},
      {"output_path", "The .circle or .tflite to write", [&](Value value) { stage.output = parse_path(value); }, 'o'},
      narrowing_option(stage.import),
  };
  append(options, output_options(stage));
  append(options, picture_options(stage.data.images));
  // Here it is typed as a config's other paths are.
  std::ranges::find(options, "labels", &Option::name)->set = [&](Value value) { stage.labels = parse_path(value); };
  return options;
}

std::unique_ptr<Task> import_task(OptionList (*options)(Stage&)) { return std::make_unique<ImportTask>(options); }
std::unique_ptr<Task> resize_task() { return std::make_unique<ResizeTask>(); }
std::unique_ptr<Task> optimize_task() { return std::make_unique<OptimizeTask>(); }
std::unique_ptr<Task> quantize_task() { return std::make_unique<QuantizeTask>(); }

}  // namespace hone::tools
