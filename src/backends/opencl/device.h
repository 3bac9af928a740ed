// The one OpenCL device of the process, with its context and the programs that were built for it. Safe on any thread.
#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <mutex>
#include <span>
#include <string>

#include "backends/opencl/driver.h"

namespace hone::opencl {

class Device {
 public:
  /// The one that HONE_OPENCL_DEVICE names, or else the first GPU, or else the first. Fails if there is none.
  static const Device& get();

  /// The kernel that is named like the program's file. `source` is built once, or taken from the disk.
  Shared<cl_kernel> kernel(const std::string& name, const std::string& source) const;
  std::size_t largest_group(cl_kernel kernel) const;

  /// Without `content` it may be written, and holds anything.
  Shared<cl_mem> buffer(std::size_t bytes, const void* content = nullptr) const;
  /// Its release waits for what it holds.
  Shared<cl_command_queue> queue() const;

  std::string name;
  std::string version;
  /// Changes with the device and with its driver.
  std::string identity;
  bool is_cpu;
  bool has_float16;
  bool shares_memory;
  int vector_width;
  std::size_t largest_buffer;
  std::array<std::size_t, 2> largest_sides{};

 private:
  explicit Device(cl_device_id id);

  Shared<cl_program> build(const std::string& kernel_name, const std::string& source) const;
  /// Null if the driver refuses it.
  Shared<cl_program> restore(const std::string& binary) const;

  cl_device_id id_;
  std::string build_options_;
  Shared<cl_context> context_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, Shared<cl_program>> programs_;
};

}  // namespace hone::opencl
