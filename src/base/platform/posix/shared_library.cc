#include "base/platform/shared_library.h"

#include <dlfcn.h>

namespace hone {

SharedLibrary::SharedLibrary(const std::filesystem::path& file)
    // NOLINTNEXTLINE(concurrency-mt-unsafe): the C library keeps the error for each thread.
    : handle_(::dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL)), failure_(handle_ == nullptr ? ::dlerror() : "") {}

void* SharedLibrary::address_of(const char* name) const { return ::dlsym(handle_, name); }

}  // namespace hone
