#include "backends/opencl/recorder.h"

#include <algorithm>
#include <numeric>

#include "backends/opencl/work_groups.h"
#include "base/check.h"
#include "base/fingerprint.h"
#include "base/float16.h"
#include "passes/engine/fold_constants.h"

namespace hone::opencl {
namespace {

/// A GPU's driver may hold launches back until it is told to start.
constexpr std::size_t kLaunchesPerFlush = 16;

std::size_t padded_bytes(std::int64_t elements, Format format) {
  return (elements + kSpareElements) * (format == Format::kFloat ? 4 : format == Format::kHalf ? 2 : 1);
}

Format host_format(const Tensor& tensor) { return tensor.type == DataType::kBool ? Format::kByte : Format::kFloat; }

std::vector<float> floats_of(const Tensor& tensor) {
  if (tensor.type == DataType::kFloat32) return {tensor.data.as<float>().begin(), tensor.data.as<float>().end()};
  std::vector<float> truths;
  for (const std::uint8_t truth : tensor.data.as<std::uint8_t>()) truths.push_back(truth != 0 ? 1 : 0);
  return truths;
}

}  // namespace

bool is_weight(const Tensor& tensor) {
  return tensor.is_constant() && tensor.annotations.find<FoldedFromShapes>() == nullptr;
}

Recorder::Recorder(const Part& part, const Device& device, const Style& style)
    : part_(part), device_(device), style_(style), owners_(part.graph.tensors.size()) {
  std::iota(owners_.begin(), owners_.end(), 0);
}

void Recorder::launch(Launch launch) {
  const auto position = static_cast<int>(calls_.size());
  for (const Argument& argument : launch.arguments) {
    const auto* buffer = std::get_if<Buffer>(&argument);
    if (buffer == nullptr) continue;
    Storage& storage = storage_[buffer->index];
    if (storage.first < 0) storage.first = position;
    storage.last = position;
  }
  launch.macros.insert(launch.macros.end(),
                       {{"LANES", launch.lanes}, {"GPU", style_.is_gpu}, {"HALVES", launch.format == Format::kHalf}});
  calls_.push_back({nodes_, std::move(launch)});
}

Buffer Recorder::add(Storage storage) {
  storage_.push_back(std::move(storage));
  return {static_cast<int>(storage_.size()) - 1};
}

Buffer Recorder::temporary(std::int64_t elements, Format format) { return add({padded_bytes(elements, format)}); }

Shared<cl_mem> Recorder::upload(std::vector<float> values, Format format) const {
  const std::size_t bytes = padded_bytes(std::ssize(values), format);
  values.resize(values.size() + kSpareElements);
  if (format == Format::kFloat) return device_.buffer(bytes, values.data());
  std::vector<std::uint16_t> halves(values.size());
  std::ranges::transform(values, halves.begin(), float_to_float16);
  return device_.buffer(bytes, halves.data());
}

Buffer Recorder::constant(std::span<const float> values, Format format) {
  return add({.memory = upload({values.begin(), values.end()}, format)});
}

Buffer Recorder::table(std::vector<int> values) {
  // No buffer may be empty.
  values.push_back(0);
  return add({.memory = device_.buffer(values.size() * sizeof(int), values.data())});
}

Buffer Recorder::packed(const NodeView& node, int input, std::string_view layout, Format format,
                        const std::function<std::vector<float>()>& pack) {
  const Tensor& tensor = node.input(input);
  const auto* origin = node.node().annotations.find<Origin>();
  const auto make = [&] {
    Shared<cl_mem> memory = upload(pack(), format);
    tensor.data.release_pages();
    return memory;
  };
  if (origin == nullptr || !is_weight(tensor)) return add({.memory = make()});
  const WeightCache::Key key{*origin, "opencl", std::string(layout), static_cast<int>(format), input};
  return add({.memory = std::static_pointer_cast<std::remove_pointer_t<cl_mem>>(part_.weights.share(key, make))});
}

Buffer Recorder::read(const NodeView& node, int input, Format format) {
  const Tensor& tensor = node.input(input);
  if (tensor.is_constant()) return packed(node, input, "dense", format, [&] { return floats_of(tensor); });
  const TensorId owner = owners_[node.input_id(input)];
  if (!copies_.contains(owner)) {
    uploads_.push_back({owner, write(owner, host_format(tensor))});
    storage_.back().first = storage_.back().last = 0;
  }
  return in_format(owner, format);
}

Buffer Recorder::in_format(TensorId tensor, Format format) {
  Copies& copies = copies_.at(owners_[tensor]);
  Buffer& buffer = copies.buffers[static_cast<int>(format)];
  if (buffer.index < 0) {
    const std::int64_t elements = part_.graph.tensors[tensor].elements();
    const auto from = static_cast<int>(copies.written);
    buffer = temporary(elements, format);
    launch({.kernel = "reformat",
            .items = {elements, 1, 1},
            .arguments = {copies.buffers[from], buffer, from, static_cast<int>(format)}});
  }
  return buffer;
}

Buffer Recorder::write(TensorId tensor, Format format) {
  Copies& copies = copies_[tensor];
  copies.written = format;
  return copies.buffers[static_cast<int>(format)] = temporary(part_.graph.tensors[tensor].elements(), format);
}

void Recorder::alias(const NodeView& node) {
  // This uploads an input of the part, which may have no other reader.
  const Format format = node.input(0).is_constant() ? Format::kFloat : format_of(node.input_id(0));
  const Buffer buffer = read(node, 0, format);
  if (node.input(0).is_constant()) {
    copies_[node.output_id()].buffers[static_cast<int>(format)] = buffer;
  } else {
    owners_[node.output_id()] = owners_[node.input_id(0)];
  }
  calls_.push_back({nodes_});
}

Format Recorder::format_of(TensorId tensor) const {
  const auto found = copies_.find(owners_[tensor]);
  return found != copies_.end() ? found->second.written : host_format(part_.graph.tensors[tensor]);
}

std::vector<Recorder::Transfer> Recorder::prepare_downloads() {
  std::vector<bool> is_wanted(part_.graph.tensors.size());
  for (const TensorId id : part_.graph.outputs) is_wanted[id] = true;
  std::vector<Transfer> downloads;
  for (const NodeId id : part_.nodes) {
    for (const TensorId output : part_.graph.nodes[id].outputs) {
      if (!is_wanted[output]) continue;
      begin({id});
      downloads.push_back({output, in_format(output, host_format(part_.graph.tensors[output]))});
    }
  }
  for (const Transfer& download : downloads) storage_[download.buffer.index].last = static_cast<int>(calls_.size());
  return downloads;
}

// Buffers that are not needed at once take turns in one allocation. They are not parts of one arena, which could exceed
// the device's largest allocation.
void Recorder::allocate(cl_command_queue queue) {
  std::vector<std::vector<int>> starting(calls_.size() + 1);
  std::vector<std::vector<int>> ending(calls_.size() + 1);
  for (int index = 0; index < std::ssize(storage_); ++index) {
    if (storage_[index].memory || storage_[index].first < 0) continue;
    starting[storage_[index].first].push_back(index);
    ending[storage_[index].last].push_back(index);
  }
  std::vector<std::size_t> sizes;
  std::map<int, std::size_t> slots;
  std::multimap<std::size_t, std::size_t> free;
  for (std::size_t position = 0; position < starting.size(); ++position) {
    for (const int index : starting[position]) {
      if (free.empty()) {
        free.emplace(0, sizes.size());
        sizes.push_back(0);
      }
      // The smallest that fits, or else the largest, which grows.
      auto fit = free.lower_bound(storage_[index].bytes);
      if (fit == free.end()) --fit;
      slots[index] = fit->second;
      sizes[fit->second] = std::max(fit->first, storage_[index].bytes);
      free.erase(fit);
    }
    for (const int index : ending[position]) free.emplace(sizes[slots[index]], slots[index]);
  }

  std::vector<Shared<cl_mem>> allocations;
  for (const std::size_t size : sizes) {
    // Filling makes a device that is full say so now, and keeps slow subnormals out of the tuner's runs.
    const cl_uchar zero = 0;
    HONE_CL(clEnqueueFillBuffer, queue, allocations.emplace_back(device_.buffer(size)).get(), &zero, 1, 0, size, 0,
            nullptr, nullptr);
  }
  HONE_CL(clFinish, queue);
  for (const auto& [index, slot] : slots) storage_[index].memory = allocations[slot];
}

/// The kernel keeps its buffers alive.
Shared<cl_kernel> Recorder::bind(const Launch& launch, const std::string& source) const {
  const Shared<cl_kernel> kernel = device_.kernel(launch.kernel, source);
  std::vector<Shared<cl_mem>> buffers;
  cl_uint index = 0;
  const auto set = [&]<class T>(const T& value) {
    if constexpr (std::is_same_v<T, Buffer>) {
      cl_mem memory = buffers.emplace_back(storage_[value.index].memory).get();
      HONE_CL(clSetKernelArg, kernel.get(), index++, sizeof(cl_mem), static_cast<const void*>(&memory));
    } else {
      HONE_CL(clSetKernelArg, kernel.get(), index++, sizeof(value), &value);
    }
  };
  set(to_size(launch.items[0]));
  set(to_size(launch.items[1]));
  for (const Argument& argument : launch.arguments) std::visit(set, argument);
  return {kernel.get(), [kernel, buffers](cl_kernel /*same*/) {}};
}

Step Recorder::transfer_step(const std::vector<Transfer>& transfers, bool is_upload,
                             const Shared<cl_command_queue>& queue) const {
  Step step{.nodes = {is_upload ? part_.nodes.front() : part_.nodes.back()},
            .kernel = is_upload ? "opencl upload" : "opencl download"};
  std::vector<std::pair<Shared<cl_mem>, std::size_t>> copies;
  for (const auto& [tensor, buffer] : transfers) {
    (is_upload ? step.inputs : step.outputs).push_back(tensor);
    copies.emplace_back(storage_[buffer.index].memory, part_.graph.tensors[tensor].byte_size());
  }
  step.run = [queue, copies, is_upload](const Operands& io, int /*task*/, std::byte* /*scratch*/) {
    cl_int status = CL_SUCCESS;
    for (std::size_t index = 0; index < copies.size() && status == CL_SUCCESS; ++index) {
      const auto& [memory, bytes] = copies[index];
      status = is_upload ? driver().clEnqueueWriteBuffer(queue.get(), memory.get(), CL_FALSE, 0, bytes,
                                                         io.inputs[index], 0, nullptr, nullptr)
                         : driver().clEnqueueReadBuffer(queue.get(), memory.get(), CL_FALSE, 0, bytes,
                                                        io.outputs[index], 0, nullptr, nullptr);
    }
    // Even after an error, no copy may outlast the step that lends it the host's memory.
    HONE_CL(clFinish, queue.get());
    check(status, is_upload ? "clEnqueueWriteBuffer" : "clEnqueueReadBuffer");
  };
  return step;
}

std::vector<Step> Recorder::finish() {
  if (part_.nodes.empty()) return {};
  const std::vector<Transfer> downloads = prepare_downloads();
  const Shared<cl_command_queue> queue = device_.queue();
  allocate(queue.get());

  Tuner tuner(device_, queue.get());
  std::vector<Step> steps = {transfer_step(uploads_, true, queue)};
  std::size_t launches = 0;
  for (const auto& [nodes, launch] : calls_) {
    if (launch.kernel.empty()) {
      steps.push_back({.nodes = nodes, .tasks = 0, .kernel = "opencl reshape"});
      continue;
    }
    const std::string source = program_source(launch.kernel, launch.macros, launch.prelude);
    const Shared<cl_kernel> kernel = bind(launch, source);
    Range items{};
    std::ranges::copy(launch.items, items.begin());
    const Range group =
        tuner.choose(kernel.get(), fmt::format("{:x}", fingerprint64(std::as_bytes(std::span(source)))), items);
    steps.push_back({.nodes = nodes,
                     .run =
                         [queue, kernel, items, group, flushes = launches++ % kLaunchesPerFlush == 0](
                             const Operands& /*io*/, int /*task*/, std::byte* /*scratch*/) {
                           enqueue(queue.get(), kernel.get(), items, group);
                           if (flushes) HONE_CL(clFlush, queue.get());
                         },
                     .kernel = fmt::format("opencl {}{}", launch.kernel, launch.format == Format::kHalf ? " f16" : ""),
                     .wait = [queue] { HONE_CL(clFinish, queue.get()); }});
  }
  steps.push_back(transfer_step(downloads, false, queue));
  tuner.save();
  return steps;
}

}  // namespace hone::opencl
