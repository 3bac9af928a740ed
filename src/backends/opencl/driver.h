// The calls of OpenCL 1.2 that Hone makes, found in the system's library at run time.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <string_view>
#include <type_traits>

#include "base/platform/forks.h"

namespace hone::opencl {

// clang-format off
#define HONE_OPENCL_CALLS(X) \
  X(clGetPlatformIDs) X(clGetDeviceIDs) X(clGetDeviceInfo) X(clCreateContext) X(clReleaseContext) \
  X(clCreateCommandQueue) X(clReleaseCommandQueue) X(clFlush) X(clFinish) \
  X(clCreateBuffer) X(clReleaseMemObject) X(clEnqueueReadBuffer) X(clEnqueueWriteBuffer) X(clEnqueueFillBuffer) \
  X(clCreateProgramWithSource) X(clCreateProgramWithBinary) X(clBuildProgram) X(clGetProgramBuildInfo) \
  X(clGetProgramInfo) X(clReleaseProgram) \
  X(clCreateKernel) X(clSetKernelArg) X(clGetKernelWorkGroupInfo) X(clEnqueueNDRangeKernel) X(clReleaseKernel)
// clang-format on

struct Driver {
  int forks = 0;
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a member's name.
#define HONE_MEMBER(name) decltype(&::name) name = nullptr;
  HONE_OPENCL_CALLS(HONE_MEMBER)
#undef HONE_MEMBER
};

/// Fails if there is no library, or in the child of a process that has loaded it.
const Driver& driver();

/// Fails on any status but success.
void check(cl_int status, std::string_view call);

template <class Handle>
using Shared = std::shared_ptr<std::remove_pointer_t<Handle>>;

template <class Handle, class Create, class... Arguments>
Shared<Handle> create(std::string_view call, cl_int (*release)(Handle), Create function, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  const Handle handle = function(arguments..., &status);  // NOLINT(misc-misplaced-const)
  check(status, call);
  return Shared<Handle>(handle, [release, forks = fork_count()](Handle owned) {
    if (forks == fork_count()) release(owned);
  });
}

// These name the call in the error that they raise.
#define HONE_CL(name, ...) check(driver().name(__VA_ARGS__), #name)
#define HONE_CL_CREATE(name, release, ...) create(#name, driver().release, driver().name, __VA_ARGS__)

}  // namespace hone::opencl
