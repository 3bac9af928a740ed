// Choosing the size of a launch's work-groups by timing. No result depends on the choice.
#pragma once

#include <array>
#include <map>
#include <string>

#include "backends/opencl/device.h"

namespace hone::opencl {

using Range = std::array<std::size_t, 3>;

/// Rounds `items` up to whole groups, and does not wait.
void enqueue(cl_command_queue queue, cl_kernel kernel, const Range& items, const Range& group);

/// Launches of one program whose sizes are within a factor of two share a choice, which is kept on disk.
class Tuner {
 public:
  Tuner(const Device& device, cl_command_queue queue);

  /// May run the kernel, whose arguments must be set. `program` is one word that stands for its source.
  Range choose(cl_kernel kernel, const std::string& program, const Range& items);
  void save() const;

 private:
  using Choices = std::map<std::string, Range>;

  Choices load() const;

  const Device& device_;
  cl_command_queue queue_;
  Choices choices_;
  bool has_news_ = false;
};

}  // namespace hone::opencl
