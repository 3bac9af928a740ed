#include "tools/data/sample_files.h"

#include <algorithm>
#include <cmath>

#include "base/platform/file.h"
#include "base/text.h"
#include "formats/samples/wav.h"
#include "graph/open_shape.h"
#include "tools/data/load_input.h"
#include "tools/data/sample_folder.h"
#include "tools/text/console.h"

namespace hone::tools {
namespace {

void require_finite(const Tensor& form, bool is_mask) {
  if (form.type != DataType::kFloat32) return;
  const std::span<const float> values = form.data.as<float>();
  const auto bad = std::ranges::find_if_not(
      values, [&](float value) { return is_mask ? !std::isnan(value) : std::isfinite(value); });
  if (bad != values.end()) {
    fail("input {} has NaN or infinity: element {} is {}", quote(form.name), bad - values.begin(), *bad);
  }
}

std::string place_of(const std::string& source, std::int64_t number) {
  return fmt::format("{}: sample {}", source, number);
}

}  // namespace

std::vector<Column> array_columns(std::span<const ArrayOfInput> arrays) {
  const auto stacked = [](const ArrayOfInput& entry) {
    const std::span<const std::int32_t> shape = entry.array.shape();
    return shape.empty() ? std::nullopt : fit_input(shape.subspan(1), entry.input);
  };
  const auto whole = [](const ArrayOfInput& entry) { return fit_input(entry.array.shape(), entry.input); };
  const auto all_fit = [&](const auto& fit) {
    return std::ranges::all_of(arrays, [&](const ArrayOfInput& entry) { return fit(entry).has_value(); });
  };
  const bool is_single = !all_fit(stacked) && all_fit(whole);
  std::vector<Column> columns;
  for (const ArrayOfInput& entry : arrays) {
    const std::optional<Shape> shape = is_single ? whole(entry) : stacked(entry);
    if (!shape) {
      fail("{}: it has shape {}, but its first axis must count samples of input {}, which takes {}", entry.source,
           to_string(entry.array.shape()), quote(entry.input.name), to_string(open_shape(entry.input)));
    }
    Tensor form = entry.input;
    form.shape = *shape;
    const auto read = [array = entry.array, form](std::int64_t number) {
      return with_elements(form, array.type(), array.read(number * form.elements(), form.elements()));
    };
    columns.push_back({entry.source, is_single ? 1 : entry.array.shape()[0], read});
  }
  return columns;
}

Column file_column(const std::string& source, const Tensor& input, std::int64_t count,
                   const std::function<std::filesystem::path(std::int64_t)>& file_of,
                   std::function<Tensor(const std::filesystem::path&)> load) {
  int first_rate = 0;
  for (std::int64_t number = 0; number < count; ++number) {
    const std::filesystem::path path = file_of(number);
    const auto where = [&] { return fmt::format("{}: {}", place_of(source, number), path.string()); };
    if (has_extension(path, ".npy")) {
      const Bytes file = in_context([&] { return place_of(source, number); }, [&] { return map_file(path); });
      in_context(where, [&] { shape_for_array(NpyArray(file).shape(), input); });
    } else if (is_recording_name(path)) {
      const int rate = in_context(where, [&] { return sample_rate_of(path); });
      if (first_rate == 0) first_rate = rate;
      require(rate == first_rate, "{}: it is at {} Hz, and those before it at {}; recordings are not resampled",
              where(), rate, first_rate);
    }
  }
  return {source, count, [file_of, load = std::move(load)](std::int64_t number) { return load(file_of(number)); },
          file_of};
}

Column table_column(const std::string& source, const std::shared_ptr<const SampleTable>& table, const Tensor& input,
                    std::size_t position, std::size_t inputs) {
  const auto read = [table, input, position, inputs](std::int64_t number) {
    // So much more is read of an array: for an open axis, or in order to say what is wrong with it.
    constexpr std::size_t kSlack = 1 << 26;
    const std::size_t given = table->input_count(number);
    require(given == inputs, "it has {}, but the model has {}", count_of(given, "input"), inputs);
    SampleTable::Cell cell = table->read(number, position, input.byte_size() + kSlack);
    if (!cell.shape) return load_raw(Bytes(std::move(cell.data)), input);
    Tensor form = input;
    form.shape = shape_for_array(*cell.shape, input);
    return with_elements(std::move(form), cell.type, cell.data);
  };
  return {source, in_context([&] { return source; }, [&] { return table->count(); }), read};
}

Samples join_columns(std::vector<Column> columns, bool must_be_finite) {
  const std::int64_t count = columns.empty() ? 0 : columns[0].count;
  for (const Column& column : columns) {
    require(column.count > 0, "{}: it holds no samples", column.source);
    require(column.count == count, "{}: it holds {}, but {} holds {}", column.source, count_of(column.count, "sample"),
            columns[0].source, count);
  }
  return {count, [columns = std::move(columns), must_be_finite](std::int64_t number) {
            Sample sample;
            for (const Column& column : columns) {
              const auto own_file = [&] { return column.file_of ? column.file_of(number).string() : std::string(); };
              in_context([&] { return place_of(column.source, number); },
                         [&] {
                           sample.push_back(column.read(number));
                           if (must_be_finite)
                             in_context(own_file, [&] { require_finite(sample.back(), column.is_mask); });
                         });
            }
            return sample;
          }};
}

}  // namespace hone::tools
