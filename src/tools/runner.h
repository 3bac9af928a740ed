#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "backends/backends.h"
#include "hone/compiler.h"
#include "hone/engine.h"
#include "runtime/plan.h"

namespace hone::tools {

/// A plan, with its inputs and outputs by position.
class Runner {
 public:
  Runner(const Module& module, const EngineOptions& options)
      : plan_(module, find_backend(options.backend), {.threads = options.threads}) {
    for (std::size_t position = 0; position < input_count(); ++position) buffers_.push_back(plan_.input(position));
  }

  Plan& plan() { return plan_; }

  std::size_t input_count() const { return plan_.graph().inputs.size(); }
  const Tensor& input(std::size_t position) const { return plan_.graph().tensors[plan_.graph().inputs[position]]; }
  std::span<std::byte> input_data(std::size_t position) { return buffers_[position]; }

  std::size_t output_count() const { return plan_.graph().outputs.size(); }
  const Tensor& output(std::size_t position) const { return plan_.graph().tensors[plan_.graph().outputs[position]]; }
  std::span<const std::byte> output_data(std::size_t position) const {
    return plan_.tensor(plan_.graph().outputs[position]);
  }

  /// False if there is no such sample.
  bool load_sample(const SampleSource& samples, std::int64_t number) { return samples(number, buffers_); }

 private:
  Plan plan_;
  std::vector<std::span<std::byte>> buffers_;
};

}  // namespace hone::tools
