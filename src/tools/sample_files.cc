#include "tools/sample_files.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "formats/samples/values.h"
#include "tools/compare/matching.h"
#include "tools/console.h"

namespace hone::tools {
namespace {

void store_array(DataType type, std::span<const std::byte> data, const Tensor& form, std::span<std::byte> buffer) {
  if (!is_float(type) || !holds_quantized_values(form)) return cast_values(type, data, form.type, buffer);
  store_real_values(stored_values(type, data), form, buffer);
}

void require_finite(const Tensor& form, std::span<const std::byte> buffer) {
  if (form.type != DataType::kFloat32) return;
  const std::span values(reinterpret_cast<const float*>(buffer.data()), buffer.size() / sizeof(float));
  const auto bad = std::ranges::find_if_not(values, [](float value) { return std::isfinite(value); });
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
    Column& column = columns.emplace_back(Column{entry.source, entry.input, is_single ? 1 : entry.array.shape()[0]});
    column.form.shape = *shape;
    column.fill = [array = entry.array, form = column.form](std::int64_t number, std::span<std::byte> buffer) {
      store_array(array.type(), array.read(number * form.elements(), form.elements()), form, buffer);
    };
  }
  return columns;
}

Column file_column(const std::string& source, const Tensor& input, std::int64_t count,
                   const std::function<std::filesystem::path(std::int64_t)>& file_of, const PixelScaling& scaling) {
  Column column{.source = source, .form = input, .count = count, .file_of = file_of};
  if (count == 0) return column;
  column.form.shape =
      in_context([&] { return place_of(source, 0); }, [&] { return shape_for_file(file_of(0), input); });
  column.fill = [file_of, scaling, form = column.form](std::int64_t number, std::span<std::byte> buffer) {
    load_input(file_of(number), form, scaling, buffer);
  };
  return column;
}

Column table_column(const std::string& source, const std::shared_ptr<const SampleTable>& table, const Graph& graph,
                    std::size_t position) {
  const auto read = [table, position, inputs = graph.inputs.size()](std::int64_t number, const Tensor& form) {
    // So much is read of an array of the wrong size, in order to say what is wrong with it.
    constexpr std::size_t kSlack = 1 << 26;
    const std::size_t given = table->input_count(number);
    require(given == inputs, "it has {}, but the model has {}", count_of(given, "input"), inputs);
    return table->read(number, position, form.byte_size() + kSlack);
  };
  Column column{source, graph.tensors[graph.inputs[position]]};
  column.count = in_context([&] { return source; }, [&] { return table->count(); });
  if (column.count == 0) return column;
  const auto first = in_context([&] { return place_of(source, 0); }, [&] { return read(0, column.form).shape; });
  if (first) column.form.shape = fit_input(*first, column.form).value_or(column.form.shape);
  column.fill = [read, form = column.form](std::int64_t number, std::span<std::byte> buffer) {
    const SampleTable::Cell cell = read(number, form);
    if (!cell.shape) {
      require(cell.data.size() == buffer.size(), "it has {} bytes, but input {} takes {}, which is {} bytes",
              cell.data.size(), quote(form.name), format_type(form.type, form.shape), buffer.size());
      std::ranges::copy(cell.data, buffer.begin());
      return;
    }
    require(fit_input(*cell.shape, form) == form.shape, "it has shape {}, but input {} takes {}",
            to_string(*cell.shape), quote(form.name), to_string(form.shape));
    store_array(cell.type, cell.data, form, buffer);
  };
  return column;
}

SampleFiles::SampleFiles(std::vector<Column> columns, bool must_be_finite)
    : columns_(std::move(columns)), must_be_finite_(must_be_finite) {
  for (const Column& column : columns_) {
    require(column.count > 0, "{}: it holds no samples", column.source);
    require(column.count == count(), "{}: it holds {}, but {} holds {}", column.source,
            count_of(column.count, "sample"), columns_[0].source, count());
    forms_.push_back(column.form);
  }
}

bool SampleFiles::operator()(std::int64_t number, std::span<const std::span<std::byte>> inputs) const {
  if (number >= count()) return false;
  for (std::size_t index = 0; index < columns_.size(); ++index) {
    const Column& column = columns_[index];
    const auto own_file = [&] { return column.file_of ? column.file_of(number).string() : std::string(); };
    in_context([&] { return place_of(column.source, number); },
               [&] {
                 column.fill(number, inputs[index]);
                 if (must_be_finite_) in_context(own_file, [&] { require_finite(column.form, inputs[index]); });
               });
  }
  return true;
}

std::optional<Sample> take_sample(const SampleSource& source, std::span<const Tensor> forms, std::int64_t number) {
  std::vector<std::vector<std::byte>> buffers;
  for (const Tensor& form : forms) buffers.emplace_back(form.byte_size());
  if (!source(number, std::vector<std::span<std::byte>>(buffers.begin(), buffers.end()))) return std::nullopt;
  Sample sample(forms.begin(), forms.end());
  for (std::size_t index = 0; index < forms.size(); ++index) sample[index].data = Bytes(std::move(buffers[index]));
  return sample;
}

std::vector<Sample> take_samples(const SampleSource& source, std::span<const Tensor> forms) {
  // More would add time and little else.
  constexpr std::int64_t kMostSamples = 32;
  std::vector<Sample> samples;
  while (std::ssize(samples) < kMostSamples) {
    std::optional<Sample> sample = take_sample(source, forms, std::ssize(samples));
    if (!sample) break;
    samples.push_back(std::move(*sample));
  }
  return samples;
}

}  // namespace hone::tools
