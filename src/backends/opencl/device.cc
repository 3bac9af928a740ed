#include "backends/opencl/device.h"

#include <algorithm>
#include <vector>

#include "backends/opencl/disk_cache.h"
#include "base/check.h"
#include "base/platform/utf8_names.h"
#include "base/text.h"

namespace hone::opencl {
namespace {

template <class T>
std::vector<T> properties(cl_device_id id, cl_device_info name) {
  std::size_t bytes = 0;
  HONE_CL(clGetDeviceInfo, id, name, 0, nullptr, &bytes);
  // One more ends a text, and makes any property readable.
  std::vector<T> values(bytes / sizeof(T) + 1);
  HONE_CL(clGetDeviceInfo, id, name, bytes, values.data(), nullptr);
  return values;
}

template <class T>
T property(cl_device_id id, cl_device_info name) {
  return properties<T>(id, name)[0];
}

std::string text_property(cl_device_id id, cl_device_info name) { return properties<char>(id, name).data(); }

bool has_type(cl_device_id id, cl_device_type type) {
  return (property<cl_device_type>(id, CL_DEVICE_TYPE) & type) != 0;
}

std::string build_options_for(cl_device_id id) {
  // Without -w, some drivers print their warnings on the application's terminal. Without the other flag, a quotient
  // may be off by 2.5 units in its last place.
  const bool rounds =
      (property<cl_device_fp_config>(id, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
  return fmt::format("-cl-std=CL1.2 -w{}", rounds ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
}

bool is_usable(cl_device_id id) {
  return property<cl_bool>(id, CL_DEVICE_AVAILABLE) != 0 && property<cl_bool>(id, CL_DEVICE_COMPILER_AVAILABLE) != 0 &&
         text_property(id, CL_DEVICE_OPENCL_C_VERSION) >= "OpenCL C 1.2";
}

std::vector<cl_device_id> usable_devices() {
  cl_uint count = 0;
  require(driver().clGetPlatformIDs(0, nullptr, &count) == CL_SUCCESS && count > 0, "no OpenCL driver is installed");
  std::vector<cl_platform_id> platforms(count);
  HONE_CL(clGetPlatformIDs, count, platforms.data(), nullptr);
  std::vector<cl_device_id> devices;
  for (cl_platform_id platform : platforms) {
    if (driver().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS || count == 0) continue;
    devices.resize(devices.size() + count);
    HONE_CL(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL, count, &devices[devices.size() - count], nullptr);
  }
  std::erase_if(devices, [](cl_device_id id) { return !is_usable(id); });
  require(!devices.empty(), "no driver has a device with OpenCL 1.2 or later");
  return devices;
}

cl_device_id choose_device() {
  const std::vector<cl_device_id> devices = usable_devices();
  const std::string variable = environment_variable("HONE_OPENCL_DEVICE");
  const std::string wanted = to_lower(variable);
  if (wanted.empty()) {
    const auto gpu = std::ranges::find_if(devices, [](cl_device_id id) { return has_type(id, CL_DEVICE_TYPE_GPU); });
    return gpu != devices.end() ? *gpu : devices.front();
  }
  // A longer number is a part of a name, such as "Adreno 740".
  const bool is_number = wanted.size() <= 2 && wanted.find_first_not_of("0123456789") == std::string::npos;
  std::vector<std::string> names;
  for (cl_device_id id : devices) {
    const std::string name = text_property(id, CL_DEVICE_NAME);
    if (is_number ? std::stoul(wanted) == names.size() : to_lower(name).find(wanted) != std::string::npos) return id;
    names.push_back(fmt::format("{} {}", names.size(), quote(name)));
  }
  fail("HONE_OPENCL_DEVICE is {}, and the devices are: {}", quote(variable), join(names, ", "));
}

/// Empty if the driver has none to give.
std::string binary_of(cl_program program) {
  std::size_t size = 0;
  if (driver().clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof(size), &size, nullptr) != CL_SUCCESS)
    return {};
  std::string binary(size, '\0');
  char* start = binary.data();
  const cl_int status =
      driver().clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof(start), static_cast<void*>(&start), nullptr);
  return status == CL_SUCCESS ? binary : std::string();
}

}  // namespace

const Device& Device::get() {
  // Never destroyed, since the driver may be gone by then.
  static const Device* const device = new Device(choose_device());
  return *device;
}

Device::Device(cl_device_id id)
    : name(text_property(id, CL_DEVICE_NAME)),
      version(text_property(id, CL_DEVICE_VERSION)),
      identity(fmt::format("{}\n{}\n{}\n{}", text_property(id, CL_DEVICE_VENDOR), name, version,
                           text_property(id, CL_DRIVER_VERSION))),
      is_cpu(has_type(id, CL_DEVICE_TYPE_CPU)),
      has_float16(text_property(id, CL_DEVICE_EXTENSIONS).find("cl_khr_fp16") != std::string::npos),
      shares_memory(property<cl_bool>(id, CL_DEVICE_HOST_UNIFIED_MEMORY) != 0),
      vector_width(static_cast<int>(property<cl_uint>(id, CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT))),
      largest_buffer(property<cl_ulong>(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE)),
      id_(id),
      build_options_(build_options_for(id)),
      context_(HONE_CL_CREATE(clCreateContext, clReleaseContext, nullptr, 1, &id, nullptr, nullptr)) {
  std::copy_n(properties<std::size_t>(id, CL_DEVICE_MAX_WORK_ITEM_SIZES).begin(), 2, largest_sides.begin());
}

Shared<cl_kernel> Device::kernel(const std::string& kernel_name, const std::string& source) const {
  const std::scoped_lock lock(mutex_);
  Shared<cl_program>& program = programs_[source];
  if (!program) {
    const std::string key = fmt::format("{}\n{}\n{}", identity, build_options_, source);
    if (const auto binary = read_cached("program", key)) program = restore(*binary);
    if (!program) {
      program = build(kernel_name, source);
      if (const std::string binary = binary_of(program.get()); !binary.empty()) write_cached("program", key, binary);
    }
  }
  return HONE_CL_CREATE(clCreateKernel, clReleaseKernel, program.get(), kernel_name.c_str());
}

Shared<cl_program> Device::build(const std::string& kernel_name, const std::string& source) const {
  const char* text = source.c_str();
  auto program = HONE_CL_CREATE(clCreateProgramWithSource, clReleaseProgram, context_.get(), 1, &text, nullptr);
  const cl_int status = driver().clBuildProgram(program.get(), 1, &id_, build_options_.c_str(), nullptr, nullptr);
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    std::size_t size = 0;
    HONE_CL(clGetProgramBuildInfo, program.get(), id_, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size);
    std::vector<char> log(size + 1);
    HONE_CL(clGetProgramBuildInfo, program.get(), id_, CL_PROGRAM_BUILD_LOG, size, log.data(), nullptr);
    fail("OpenCL's clBuildProgram failed on the kernel '{}': {:.1000}", kernel_name, printable(log.data()));
  }
  check(status, "clBuildProgram");
  return program;
}

Shared<cl_program> Device::restore(const std::string& binary) const {
  const std::size_t size = binary.size();
  const auto* start = reinterpret_cast<const unsigned char*>(binary.data());
  try {
    auto program =
        HONE_CL_CREATE(clCreateProgramWithBinary, clReleaseProgram, context_.get(), 1, &id_, &size, &start, nullptr);
    HONE_CL(clBuildProgram, program.get(), 1, &id_, build_options_.c_str(), nullptr, nullptr);
    return program;
  } catch (const Error&) {
    return nullptr;
  }
}

std::size_t Device::largest_group(cl_kernel kernel) const {
  std::size_t size = 0;
  HONE_CL(clGetKernelWorkGroupInfo, kernel, id_, CL_KERNEL_WORK_GROUP_SIZE, sizeof(size), &size, nullptr);
  return size;
}

Shared<cl_mem> Device::buffer(std::size_t bytes, const void* content) const {
  require(bytes <= largest_buffer, "a buffer of {} MiB is needed, and the OpenCL device's largest is {} MiB",
          bytes >> 20, largest_buffer >> 20);
  const cl_mem_flags flags = content != nullptr ? CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR : CL_MEM_READ_WRITE;
  return HONE_CL_CREATE(clCreateBuffer, clReleaseMemObject, context_.get(), flags, bytes, const_cast<void*>(content));
}

Shared<cl_command_queue> Device::queue() const {
  const auto queue = HONE_CL_CREATE(clCreateCommandQueue, clReleaseCommandQueue, context_.get(), id_, 0);
  return {queue.get(), [queue, &calls = driver()](cl_command_queue handle) {
            if (calls.forks == fork_count()) calls.clFinish(handle);
          }};
}

}  // namespace hone::opencl
