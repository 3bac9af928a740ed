#include "quantize/samples.h"

#include <algorithm>
#include <cstring>
#include <random>

namespace hone {
namespace {

constexpr std::int64_t kRandomSampleCount = 3;

/// Uses the generator's raw bits: the standard's distributions differ from one library to the next.
void fill_randomly(DataType type, std::span<std::byte> buffer, std::mt19937& generator) {
  std::fill(buffer.begin(), buffer.end(), std::byte{0});
  const std::size_t size = std::max<std::size_t>(element_size(type), 1);
  for (std::size_t start = 0; start < buffer.size(); start += size) {
    if (type == DataType::kFloat32) {
      const float value = static_cast<float>(generator() >> 8U) * 0x1p-24F * 10 - 5;
      std::memcpy(&buffer[start], &value, sizeof(value));
    } else {
      buffer[start] = static_cast<std::byte>(generator() & 1U);
    }
  }
}

}  // namespace

SampleSource random_samples(const Graph& graph) {
  return
      [infos = tensor_infos(graph, graph.inputs)](std::int64_t number, std::span<const std::span<std::byte>> inputs) {
        if (number >= kRandomSampleCount) return false;
        std::mt19937 generator(static_cast<std::uint32_t>(number));
        for (std::size_t index = 0; index < inputs.size(); ++index)
          fill_randomly(infos[index].type, inputs[index], generator);
        return true;
      };
}

std::optional<std::vector<Tensor>> draw_sample(const Graph& graph, const SampleSource& samples, std::int64_t number) {
  std::vector<std::vector<std::byte>> buffers;
  for (const TensorId id : graph.inputs) buffers.emplace_back(graph.tensors[id].byte_size());
  if (!samples(number, std::vector<std::span<std::byte>>(buffers.begin(), buffers.end()))) return std::nullopt;
  std::vector<Tensor> inputs;
  for (std::size_t position = 0; position < buffers.size(); ++position) {
    const Tensor& form = graph.tensors[graph.inputs[position]];
    inputs.push_back({.type = form.type, .shape = form.shape, .data = Bytes(std::move(buffers[position]))});
  }
  return inputs;
}

}  // namespace hone
