#include "tools/run.h"

#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "formats/samples/image.h"
#include "formats/samples/npy.h"
#include "formats/samples/values.h"
#include "tools/console.h"
#include "tools/file_names.h"
#include "tools/input_files.h"
#include "tools/labels.h"
#include "tools/package/package.h"
#include "tools/runner.h"

namespace hone::tools {
namespace {

std::string describe_output(const Tensor& output) {
  return fmt::format("{} {}", quote(output.name), format_type(output.type, output.shape));
}

EngineOptions sized_for_files(EngineOptions options, const Graph& graph, std::span<const std::filesystem::path> files) {
  if (!options.input_shapes.empty()) return options;
  for (std::size_t position = 0; position < files.size(); ++position)
    options.input_shapes.push_back(shape_for_file(files[position], graph.tensors[graph.inputs[position]]));
  return options;
}

void write_outputs(const Runner& runner, const std::filesystem::path& folder) {
  std::vector<std::string> names;
  std::vector<std::vector<std::byte>> files;
  for (std::size_t position = 0; position < runner.output_count(); ++position) {
    const Tensor output = runner.output(position);
    names.push_back(output.name);
    files.push_back(encode_npy(output.type, output.shape, runner.output_data(position)));
  }
  names = safe_file_names(names);

  make_folder(folder);
  for (std::size_t position = 0; position < files.size(); ++position) {
    const std::filesystem::path path = folder / (names[position] + ".npy");
    write_file(path, files[position]);
    fmt::print("{} -> {}\n", describe_output(runner.output(position)), printable(path.string()));
  }
}

void print_first_values(const Runner& runner) {
  constexpr std::size_t kShown = 10;
  for (std::size_t position = 0; position < runner.output_count(); ++position) {
    const std::vector<double> values = real_values(runner.output(position), runner.output_data(position));
    fmt::print("{}:", describe_output(runner.output(position)));
    for (const double value : std::span(values).first(std::min(values.size(), kShown))) fmt::print(" {:.6g}", value);
    fmt::print("{}\n", values.size() > kShown ? " ..." : "");
  }
}

/// Of the first output that has a score for each label, or else of the first output.
void print_top_five(const Runner& runner, std::span<const std::string> labels, const std::filesystem::path& file) {
  require(runner.output_count() > 0, "{}: the model has no output to label", file.string());
  std::size_t position = 0;
  while (position < runner.output_count() && runner.output(position).elements() != std::ssize(labels)) ++position;
  if (position == runner.output_count()) {
    position = 0;
    print_warning(fmt::format("{} holds {}, but output {} has {}, so the names may be wrong", file.string(),
                              count_of(labels.size(), "label"), quote(runner.output(0).name),
                              count_of(runner.output(0).elements(), "score")));
  }
  fmt::print("{}", format_top_five(real_values(runner.output(position), runner.output_data(position)), labels));
}

}  // namespace

void run_model(const RunRequest& request) {
  const Module module = with_warnings(open_path(request.model, request.import));
  const std::vector<std::filesystem::path> files = match_input_files(module, request.inputs);
  Runner runner(module, sized_for_files(request.engine, module.main(), files));
  require(!request.scaling.is_given() || std::ranges::any_of(files, is_image_name),
          "--mean and --std scale images, and no input is one");
  const std::vector<std::string> labels =
      request.labels.empty() ? std::vector<std::string>() : read_labels(request.labels);
  for (std::size_t position = 0; position < files.size(); ++position) {
    load_input(files[position], runner.input(position), request.scaling, runner.input_data(position));
  }

  runner.program().run();

  if (!request.output_folder.empty()) write_outputs(runner, request.output_folder);
  if (!labels.empty()) print_top_five(runner, labels, request.labels);
  if (request.output_folder.empty() && labels.empty()) print_first_values(runner);
}

}  // namespace hone::tools
