#include "tools/evaluate/truth.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <optional>

#include "base/parse_number.h"
#include "base/platform/file.h"
#include "base/split_list.h"
#include "base/text.h"
#include "formats/samples/npy.h"
#include "formats/samples/values.h"
#include "formats/text/text_file.h"
#include "graph/shape.h"
#include "tools/data/sample_folder.h"
#include "tools/text/console.h"

namespace hone::tools {
namespace {

std::optional<std::int32_t> as_class(std::optional<double> value) {
  if (!value || !(*value >= 0 && *value <= std::numeric_limits<std::int32_t>::max()) || *value != std::floor(*value))
    return std::nullopt;
  return static_cast<std::int32_t>(*value);
}

/// numpy.savetxt() writes whole numbers as floats.
std::optional<std::int32_t> parse_class(const std::string& text) { return as_class(parse_number<double>(text)); }

/// A whole label, or else its first word, as in "n01440764 tench".
std::optional<std::int32_t> find_label(std::span<const std::string> labels, const std::string& name) {
  for (const bool is_whole : {true, false}) {
    const auto fits = [&](const std::string& label) {
      return is_whole ? label == name : label.starts_with(name + " ");
    };
    const auto found = std::ranges::find_if(labels, fits);
    if (found == labels.end()) continue;
    require(std::ranges::count_if(labels, fits) == 1, "several labels are {}", quote(name));
    return static_cast<std::int32_t>(found - labels.begin());
  }
  return std::nullopt;
}

void read_class_array(Truth& truth, const NpyArray& array, std::int64_t samples) {
  const Shape& shape = array.shape();
  const std::int64_t elements = element_count(shape);
  if (shape.size() < 2 || elements == samples || elements == shape[0] || elements == 0) {
    for (const double value : stored_values(array.type(), array.read(0, elements))) {
      require(as_class(value).has_value(), "element {} is {}, which is no class number", truth.classes.size(), value);
      truth.classes.push_back(*as_class(value));
    }
    return;
  }
  truth.class_count = elements / shape[0];
  for (std::int32_t number = 0; number < shape[0]; ++number) {
    const std::vector<double> row =
        stored_values(array.type(), array.read(number * truth.class_count, truth.class_count));
    require(std::ranges::count(row, 1) == 1 && std::ranges::count(row, 0) == std::ssize(row) - 1,
            "it has shape {}, but row {} is not one-hot", to_string(shape), number);
    truth.classes.push_back(static_cast<std::int32_t>(std::ranges::find(row, 1) - row.begin()));
  }
}

void read_class_lines(Truth& truth, std::span<const std::string> labels) {
  std::vector<std::string> lines = read_lines(truth.source);
  while (!lines.empty() && trimmed(lines.back()).empty()) lines.pop_back();
  for (const std::string& line : lines) {
    in_context([&] { return fmt::format("{}:{}", truth.source.string(), truth.classes.size() + 1); },
               [&] {
                 const std::string text(trimmed(line));
                 std::optional<std::int32_t> number = text.empty() ? std::nullopt : find_label(labels, text);
                 if (!number) number = parse_class(text);
                 require(number.has_value(), "{} is no class number{}", quote(text),
                         labels.empty() ? "; names need --labels" : " and no label");
                 truth.classes.push_back(*number);
               });
  }
}

void read_class_folders(Truth& truth, const SampleFolder& folder, std::span<const std::string> labels) {
  require(!folder.classes.empty(), "it has no subfolder for each class, so --truth must give the classes");
  const auto is_number = [](const std::string& name) { return parse_class(name).has_value(); };
  const auto is_label = [&](const std::string& name) { return find_label(labels, name).has_value(); };
  const bool are_numbers =
      std::ranges::all_of(folder.classes, is_number) && !std::ranges::all_of(folder.classes, is_label);
  if (!are_numbers && labels.empty()) truth.class_count = folder.classes.size();
  std::map<std::string, std::int32_t> numbers;
  for (const std::string& name : folder.classes) {
    const auto position = static_cast<std::int32_t>(numbers.size());
    const auto number = are_numbers ? parse_class(name) : labels.empty() ? position : find_label(labels, name);
    require(number.has_value(), "subfolder {} is not among the labels", quote(name));
    numbers[name] = *number;
  }
  for (const std::string& file : folder.files) truth.classes.push_back(numbers.at(file.substr(0, file.find('/'))));
}

}  // namespace

Truth read_truth(const std::filesystem::path& path, std::span<const std::string> labels, std::int64_t samples) {
  Truth truth{.source = path};
  const auto where = [&] { return path.string(); };
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) {
    const SampleFolder folder(path);
    in_context(where, [&] { read_class_folders(truth, folder, labels); });
  } else if (const Bytes file = map_file(path); NpyArray::has_magic(file) || has_extension(path, ".npy")) {
    in_context(where, [&] { read_class_array(truth, NpyArray(file), samples); });
  } else {
    read_class_lines(truth, labels);
  }
  require(std::ssize(truth.classes) == samples, "{}: it has the classes of {}, but the data has {}", path.string(),
          count_of(truth.classes.size(), "sample"), samples);
  return truth;
}

}  // namespace hone::tools
