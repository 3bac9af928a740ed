#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "backends/backends.h"
#include "hone/compiler.h"
#include "hone/engine.h"
#include "runtime/program.h"

namespace hone::tools {

/// A program, with its inputs and outputs by position. The module must outlive it.
class Runner {
 public:
  Runner(const Module& module, const EngineOptions& options)
      : program_(open_session(module, options), {.input_shapes = options.input_shapes}) {
    for (std::size_t position = 0; position < input_count(); ++position)
      buffers_.push_back(program_.input(position).bytes());
  }

  Program& program() { return program_; }

  std::size_t input_count() const { return program_.graph().inputs.size(); }
  std::span<std::byte> input_data(std::size_t position) { return buffers_[position]; }

  std::size_t output_count() const { return program_.graph().outputs.size(); }
  /// With the shape of the last run.
  Tensor output(std::size_t position) const {
    Tensor tensor = program_.graph().tensors[program_.graph().outputs[position]];
    tensor.shape = program_.output(position).shape();
    return tensor;
  }
  std::span<const std::byte> output_data(std::size_t position) const { return program_.output(position).bytes(); }

  /// False if there is no such sample.
  bool load_sample(const SampleSource& samples, std::int64_t number) { return samples(number, buffers_); }

 private:
  Program program_;
  std::vector<std::span<std::byte>> buffers_;
};

}  // namespace hone::tools
