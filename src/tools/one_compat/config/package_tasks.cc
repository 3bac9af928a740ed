// one-partition and one-pack.

#include "tools/one_compat/config/tasks.h"
#include "tools/one_compat/partition/partition.h"
#include "tools/package/pack.h"

namespace hone::tools {
namespace {

class PartitionTask : public Task {
 public:
  void read(const IniSection& section, const TaskContext& /*context*/) override {
    apply_options(section, options());
    check_key(section, "input_file", [&](Value name) { model_ = folder_ / parse_path(name); });
    check_key(section, "part_file", [&](Value name) {
      rules_ = read_part_file(folder_ / parse_path(name), section.value_of("backends"), section.value_of("default"));
    });
  }

  void check_files(const IniSection& section, PlannedFiles& files) const override {
    check_key(section, "input_file", [&](Value) { files.check_input(model_); });
    files.add_prefix(folder_ / (model_.stem().string() + ".0"));
    files.add(folder_ / (model_.stem().string() + ".conn.json"));
  }

  void run(const BuildSettings& /*settings*/) const override { run_partition(model_, rules_, folder_); }

 private:
  OptionList own_options() override {
    const auto set_folder = [&](Value value) {
      std::error_code ignored;
      require(std::filesystem::is_directory(folder_ = parse_path(value), ignored), "there is no folder {}",
              quote(value));
    };
    return {
        {"input_file", "The model to cut"},
        {"part_file", "An INI file that gives each node its backend"},
        {"work_path", "The folder of those two, and of the parts; the working directory by default", set_folder},
        {"backends", "Between commas, in place of those of the part file"},
        {"default", "The backend of the nodes that the part file does not name"},
    };
  }

  std::filesystem::path folder_;
  std::filesystem::path model_;
  PartRules rules_;
};

class PackTask : public Task {
 public:
  void read(const IniSection& section, const TaskContext& /*context*/) override {
    apply_options(section, options());
    std::filesystem::path name = model_.stem();
    if (model_.filename().string().ends_with(".conn.json")) name = name.stem();
    if (!names_zip(package_)) package_ /= name;
  }

  void check_files(const IniSection& section, PlannedFiles& files) const override {
    check_key(section, "input_path", [&](Value) { files.check_input(model_); });
    check_key(section, "output_path", [&](Value) { check_package_path(package_); });
    files.add(package_);
    files.add(package_ / model_.filename());
  }

  void run(const BuildSettings& /*settings*/) const override { run_pack({{model_}, package_}); }

 private:
  OptionList own_options() override {
    return {
        {"input_path", "A .circle or .tflite model, or a .conn.json of one-partition",
         [&](Value value) { model_ = parse_path(value); }, 'i'},
        {"output_path", "The folder in which to put the package, under the model's name; or a .zip",
         [&](Value value) { package_ = parse_path(value); }, 'o'},
    };
  }

  std::filesystem::path model_;
  std::filesystem::path package_;
};

}  // namespace

std::unique_ptr<Task> partition_task() { return std::make_unique<PartitionTask>(); }
std::unique_ptr<Task> pack_task() { return std::make_unique<PackTask>(); }

}  // namespace hone::tools
