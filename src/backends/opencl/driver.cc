#include "backends/opencl/driver.h"

#include <dlfcn.h>

#include "base/check.h"

namespace hone::opencl {
namespace {

/// The library stays loaded: drivers keep threads of their own.
Driver load() {
  void* library = ::dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    const std::string cause = ::dlerror();
    // Android's has no version.
    library = ::dlopen("libOpenCL.so", RTLD_NOW | RTLD_LOCAL);
    require(library != nullptr, "no OpenCL library can be loaded: {}", cause);
  }
  const auto find = [library]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(::dlsym(library, name));
    require(function != nullptr, "the OpenCL library lacks {}; version 1.2 is needed", name);
  };
  Driver calls;
#define HONE_FIND(name) find(calls.name, #name);
  HONE_OPENCL_CALLS(HONE_FIND)
#undef HONE_FIND
  return calls;
}

}  // namespace

const Driver& driver() {
  static const Driver calls = load();
  return calls;
}

void check(cl_int status, std::string_view call) {
  if (status == CL_SUCCESS) return;
  const bool is_full =
      status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_RESOURCES || status == CL_OUT_OF_HOST_MEMORY;
  fail("OpenCL's {} failed with error {}{}", call, status, is_full ? " (out of memory or resources)" : "");
}

}  // namespace hone::opencl
