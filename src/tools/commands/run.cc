#include "tools/commands/run.h"

#include <algorithm>
#include <optional>

#include "base/platform/file.h"
#include "base/text.h"
#include "formats/samples/npy.h"
#include "formats/samples/values.h"
#include "tools/data/labels.h"
#include "tools/data/stored_labels.h"
#include "tools/given_inputs.h"
#include "tools/package/package.h"
#include "tools/runner.h"
#include "tools/text/console.h"
#include "tools/text/file_names.h"

namespace hone::tools {
namespace {

std::string describe_output(const Tensor& output) {
  return fmt::format("{} {}", quote(output.name), format_type(output.type, output.shape));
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
void print_top_five(const Runner& runner, const Labels& labels, const std::filesystem::path& file) {
  require(runner.output_count() > 0, "{}: the model has no output to label", file.string());
  std::size_t position = 0;
  const auto count_for = [&](std::size_t at) { return std::ssize(labels.for_scores(runner.output(at).elements())); };
  while (position < runner.output_count() && runner.output(position).elements() != count_for(position)) ++position;
  if (position == runner.output_count()) {
    position = 0;
    print_warning(fmt::format("{} holds {}, but output {} has {}, so the names may be wrong", file.string(),
                              count_of(count_for(0), "label"), quote(runner.output(0).name),
                              count_of(runner.output(0).elements(), "score")));
  }
  const std::vector<double> scores = real_values(runner.output(position), runner.output_data(position));
  fmt::print("{}", format_top_five(scores, labels.for_scores(scores.size())));
}

/// Returns whether any output is one row of scores, with labels in the model.
bool print_with_stored_labels(const Runner& runner, const Module& module) {
  bool has_any = false;
  for (std::size_t position = 0; position < runner.output_count(); ++position) {
    const std::vector<std::string> labels = stored_labels(module, position, {.warn = print_warning});
    if (labels.empty() || std::ssize(labels) != runner.output(position).elements()) continue;
    if (runner.output_count() > 1) fmt::print("{}:\n", describe_output(runner.output(position)));
    fmt::print("{}", format_top_five(real_values(runner.output(position), runner.output_data(position)), labels));
    has_any = true;
  }
  return has_any;
}

}  // namespace

void run_model(const RunRequest& request) {
  const Module module = with_warnings(open_path(request.model, request.import));
  const Sample inputs = load_inputs(module, request.inputs, request.images);
  Runner runner(module, shaped_for(inputs, request.engine));
  const std::optional<Labels> labels = request.labels.empty() ? std::nullopt : std::optional(Labels(request.labels));
  fill_inputs(runner, inputs);

  runner.program().run();

  if (!request.output_folder.empty()) write_outputs(runner, request.output_folder);
  if (labels) print_top_five(runner, *labels, request.labels);
  if (!request.output_folder.empty() || labels) return;
  if (!print_with_stored_labels(runner, module) || runner.output_count() > 1) print_first_values(runner);
}

}  // namespace hone::tools
