#include "backends/opencl/driver.h"

#include <array>

#include "base/check.h"
#include "base/platform/shared_library.h"

namespace hone::opencl {
namespace {

/// Android has no loader with a version, and some vendors put the calls into their graphics driver.
SharedLibrary open_library() {
#if defined(_WIN32)
  constexpr std::array kNames = {"OpenCL.dll"};
#else
  constexpr std::array kNames = {"libOpenCL.so.1",  "libOpenCL.so", "libOpenCL-pixel.so", "libOpenCL-car.so",
                                 "libGLES_mali.so", "libmali.so",   "libPVROCL.so"};
#endif
  const std::string libraries = sizeof(void*) == 8 ? "lib64/" : "lib/";
  std::string first_cause;
  for (const std::string& folder : {std::string(), "/vendor/" + libraries, "/vendor/" + libraries + "egl/"}) {
    for (const char* name : kNames) {
      SharedLibrary library(folder + name);
      if (library.function<void()>("clGetPlatformIDs") || library.function<void()>("loadOpenCLPointer")) return library;
      if (first_cause.empty()) first_cause = library.failure();
    }
  }
  fail("no OpenCL library can be loaded: {}", first_cause);
}

Driver load() {
  const SharedLibrary library = open_library();
  // A Pixel's must be switched on, and hands out its functions itself.
  if (const auto enable = library.function<void()>("enableOpenCL")) enable();
  const auto pointer_to = library.function<void*(const char*)>("loadOpenCLPointer");
  const auto find = [&]<class Function>(Function*& function, const char* name) {
    function = pointer_to != nullptr ? reinterpret_cast<Function*>(pointer_to(name)) : library.function<Function>(name);
    require(function != nullptr, "the OpenCL library lacks {}; version 1.2 is needed", name);
  };
  Driver calls{.forks = fork_count()};
#define HONE_FIND(name) find(calls.name, #name);
  HONE_OPENCL_CALLS(HONE_FIND)
#undef HONE_FIND
  return calls;
}

}  // namespace

const Driver& driver() {
  static const Driver calls = load();
  require(calls.forks == fork_count(),
          "OpenCL was started before this process forked, and its threads are gone; start it only in the child");
  return calls;
}

void check(cl_int status, std::string_view call) {
  if (status == CL_SUCCESS) return;
  const bool is_full =
      status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_RESOURCES || status == CL_OUT_OF_HOST_MEMORY;
  fail("OpenCL's {} failed with error {}{}", call, status, is_full ? " (out of memory or resources)" : "");
}

}  // namespace hone::opencl
