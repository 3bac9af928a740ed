#include "tools/sample_files.h"

#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "formats/samples/values.h"
#include "tools/console.h"
#include "tools/load_input.h"

namespace hone::tools {

SampleFiles::SampleFiles(const Graph& graph, std::span<const std::filesystem::path> files) {
  std::vector<std::optional<Shape>> stacked;
  std::vector<std::optional<Shape>> whole;
  for (const std::filesystem::path& path : files) {
    const Bytes file = map_file(path);
    const Tensor& input = forms_.emplace_back(graph.tensors[graph.inputs[paths_.size()]]);
    paths_.push_back(path.string());
    arrays_.push_back(in_context([&] { return path.string(); }, [&] { return NpyArray(file); }));
    const std::span<const std::int32_t> shape = arrays_.back().shape();
    stacked.push_back(shape.empty() ? std::nullopt : fit_input(shape.subspan(1), input));
    whole.push_back(fit_input(shape, input));
  }
  const auto misses = [](const std::vector<std::optional<Shape>>& shapes) {
    return std::ranges::count(shapes, false, &std::optional<Shape>::has_value);
  };
  const bool is_single = misses(stacked) > 0 && misses(whole) == 0;
  for (std::size_t index = 0; index < files.size(); ++index) {
    Tensor& form = forms_[index];
    const std::optional<Shape>& shape = is_single ? whole[index] : stacked[index];
    if (!shape) {
      fail("{}: it has shape {}, but its first axis must count samples of input {}, which takes {}", paths_[index],
           to_string(arrays_[index].shape()), quote(form.name),
           to_string(form.signature.empty() ? form.shape : form.signature));
    }
    form.shape = *shape;
    const std::int64_t count = is_single ? 1 : arrays_[index].shape()[0];
    require(count > 0, "{}: it holds no samples", paths_[index]);
    require(index == 0 || count == count_, "{}: it holds {}, but {} holds {}", paths_[index], count_of(count, "sample"),
            paths_[0], count_);
    count_ = count;
  }
}

bool SampleFiles::operator()(std::int64_t number, std::span<const std::span<std::byte>> inputs) const {
  if (number >= count_) return false;
  for (std::size_t index = 0; index < arrays_.size(); ++index) {
    const Tensor& form = forms_[index];
    const DataType type = arrays_[index].type();
    in_context([&] { return fmt::format("{}: sample {}", paths_[index], number); },
               [&] {
                 const std::vector<std::byte> data = arrays_[index].read(number * form.elements(), form.elements());
                 if (!is_float(type) || !holds_quantized_values(form)) {
                   return cast_values(type, data, form.type, inputs[index]);
                 }
                 store_real_values(stored_values(type, data), form, inputs[index]);
               });
  }
  return true;
}

std::vector<Sample> take_samples(const SampleSource& source, std::span<const Tensor> forms) {
  // More would add time and little else.
  constexpr std::int64_t kMostSamples = 32;
  std::vector<Sample> samples;
  while (std::ssize(samples) < kMostSamples) {
    std::vector<std::vector<std::byte>> buffers;
    for (const Tensor& form : forms) buffers.emplace_back(form.byte_size());
    if (!source(std::ssize(samples), std::vector<std::span<std::byte>>(buffers.begin(), buffers.end()))) break;
    Sample& sample = samples.emplace_back(forms.begin(), forms.end());
    for (std::size_t index = 0; index < forms.size(); ++index) sample[index].data = Bytes(std::move(buffers[index]));
  }
  return samples;
}

}  // namespace hone::tools
