#include "quantize/samples.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <random>
#include <set>

#include "graph/topology.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"

namespace hone {
namespace {

constexpr std::int64_t kRandomSampleCount = 3;

/// The whole numbers from `first` on.
struct Choices {
  std::int32_t first = 0;
  std::int32_t count = 2;
};

/// The rows of the smallest table in which an input is looked up; 0 if there is none.
std::int32_t rows_of_table(const Graph& graph, TensorId input) {
  std::set<TensorId> copies = {input};
  std::int32_t rows = 0;
  for (const NodeId id : execution_order(graph)) {
    const NodeView node(graph, id);
    const Operator* declared = find_operator(node.node());
    const auto is_copy = [&](int index) { return node.has_input(index) && copies.contains(node.input_id(index)); };
    // An importer's SELECT wraps negative indices.
    if ((is_copy(0) && declared != nullptr && (declared->has(kReshape) || node.op() == Op::CAST)) ||
        (node.op() == Op::SELECT_V2 && is_copy(2)))
      copies.insert(node.output_id());
    const bool is_gather = node.op() == Op::GATHER && is_copy(1);
    if (!is_gather && !(node.op() == Op::EMBEDDING_LOOKUP && is_copy(0))) continue;
    const Tensor& table = node.input(is_gather ? 0 : 1);
    if (table.shape.empty() || table.size_depends_on_data) continue;
    const std::int32_t size = table.shape[is_gather ? resolve_axis(node.option(opt::axis), rank_of(table.shape)) : 0];
    rows = rows == 0 ? size : std::min(rows, size);
  }
  return rows;
}

std::vector<Choices> choices_of_inputs(const Graph& graph) {
  std::vector<Choices> choices(graph.inputs.size());
  std::set<Shape> token_shapes;
  std::vector<std::size_t> others;
  for (std::size_t position = 0; position < choices.size(); ++position) {
    const Tensor& input = graph.tensors[graph.inputs[position]];
    const bool is_index = input.type == DataType::kInt32 || input.type == DataType::kInt64;
    const std::int32_t rows = is_index ? rows_of_table(graph, graph.inputs[position]) : 0;
    if (rows == 0) others.push_back(position);
    if (rows > 0) choices[position].count = rows;
    if (rows > 1) token_shapes.insert(input.shape);
  }
  for (const std::size_t position : others) {
    if (token_shapes.contains(graph.tensors[graph.inputs[position]].shape)) choices[position] = {1, 1};
  }
  return choices;
}

/// Uses the generator's raw bits: the standard's distributions differ from one library to the next.
void fill_randomly(DataType type, Choices choices, std::span<std::byte> buffer, std::mt19937& generator) {
  std::fill(buffer.begin(), buffer.end(), std::byte{0});
  const std::size_t size = std::max<std::size_t>(element_size(type), 1);
  for (std::size_t start = 0; start < buffer.size(); start += size) {
    if (type == DataType::kFloat32) {
      const float value = static_cast<float>(generator() >> 8U) * 0x1p-24F * 10 - 5;
      std::memcpy(&buffer[start], &value, sizeof(value));
    } else {
      const auto value = static_cast<std::int32_t>(choices.first + generator() % choices.count);
      std::memcpy(&buffer[start], &value, std::min(size, sizeof(value)));
    }
  }
}

Samples renumbered(const Samples& samples, std::int64_t count,
                   const std::function<std::int64_t(std::int64_t)>& source) {
  return {count, [at = samples.at, source](std::int64_t number) { return at(source(number)); },
          [number_of = samples.number_of, source](std::int64_t number) { return number_of(source(number)); }};
}

}  // namespace

SampleSource random_samples(const Graph& graph) {
  return [infos = tensor_infos(graph, graph.inputs), choices = choices_of_inputs(graph)](
             std::int64_t number, std::span<const std::span<std::byte>> inputs) {
    if (number >= kRandomSampleCount) return false;
    std::mt19937 generator(static_cast<std::uint32_t>(number));
    for (std::size_t index = 0; index < inputs.size(); ++index)
      fill_randomly(infos[index].type, choices[index], inputs[index], generator);
    return true;
  };
}

std::vector<Shape> shapes_of(const Sample& sample) {
  std::vector<Shape> shapes;
  for (const Tensor& input : sample) shapes.push_back(input.shape);
  return shapes;
}

Samples some_of(const Samples& samples, std::vector<std::int64_t> numbers) {
  const auto shared = std::make_shared<const std::vector<std::int64_t>>(std::move(numbers));
  return renumbered(samples, std::ssize(*shared), [shared](std::int64_t number) { return (*shared)[number]; });
}

Samples all_but(const Samples& samples, std::vector<std::int64_t> numbers) {
  // Each becomes the count of the kept samples before it.
  for (std::int64_t skipped = 0; std::int64_t & number : numbers) number -= skipped++;
  const auto shared = std::make_shared<const std::vector<std::int64_t>>(std::move(numbers));
  return renumbered(samples, samples.count - std::ssize(*shared), [shared](std::int64_t number) {
    return number + (std::ranges::upper_bound(*shared, number) - shared->begin());
  });
}

std::vector<std::int64_t> spread_numbers(std::int64_t count, std::int64_t wanted) {
  wanted = std::min(wanted, count);
  std::mt19937 generator;
  std::vector<std::int64_t> numbers;
  for (std::int64_t stretch = 0; stretch < wanted; ++stretch) {
    const std::int64_t first = stretch * count / wanted;
    numbers.push_back(first + static_cast<std::int64_t>(generator()) % ((stretch + 1) * count / wanted - first));
  }
  return numbers;
}

Samples samples_from(const Graph& graph, SampleSource source) {
  if (!source) return {};
  Sample forms;
  for (const TensorId id : graph.inputs) {
    const Tensor& input = graph.tensors[id];
    forms.push_back({.name = input.name, .type = input.type, .shape = input.shape, .quantization = input.quantization});
  }
  const auto read = [forms, source = std::move(source)](std::int64_t number) -> std::optional<Sample> {
    std::vector<std::vector<std::byte>> buffers;
    for (const Tensor& form : forms) buffers.emplace_back(form.byte_size());
    if (!source(number, std::vector<std::span<std::byte>>(buffers.begin(), buffers.end()))) return std::nullopt;
    Sample sample = forms;
    for (std::size_t position = 0; position < sample.size(); ++position)
      sample[position].data = Bytes(std::move(buffers[position]));
    return sample;
  };
  const auto shared = std::make_shared<const decltype(read)>(read);
  std::int64_t count = 0;
  while ((*shared)(count)) ++count;
  return {count, [shared, next = std::make_shared<std::int64_t>(0)](std::int64_t number) {
            if (number < *next) *next = 0;
            std::optional<Sample> sample;
            while (*next <= number) sample = (*shared)((*next)++);
            if (!sample) fail("sample {} was there on the first reading, and is gone", number);
            return std::move(*sample);
          }};
}

}  // namespace hone
