// Holds every instruction set to the reference kernels, which the Python tests hold to LiteRT's.
#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <set>

#include "backends/cpu/ukernels/kernel_table.h"
#include "cpu/random_net.h"

namespace hone {

struct InstructionSet {
  std::string name;
  cpu::KernelTable kernels;
  int cases;
};

void PrintTo(const InstructionSet& set, std::ostream* stream);

/// On the reference backend.
void expect_same_answers(const Module& got, const Module& want, const std::vector<std::vector<std::byte>>& inputs);

class TunedKernels : public testing::TestWithParam<InstructionSet> {
 protected:
  using Buffers = std::vector<std::vector<std::byte>>;

  /// Draws nets in each type; `draw` returns the outputs. `kernel`, or those operators as one step, must be among what
  /// ran, or the test would prove nothing of it.
  static void check(const std::string& kernel, const std::function<std::vector<TensorId>(RandomNet&)>& draw,
                    const std::vector<DataType>& types = {DataType::kFloat32, DataType::kInt8, DataType::kUInt8});

  /// Floats must be close and all else equal, on one thread and on three, and now and then after a reshape. Returns the
  /// kernels and operators that ran.
  static std::set<std::string> compare(const Module& module, const Buffers& inputs);
};

}  // namespace hone
