#include "base/platform/shared_library.h"

#include "base/platform/windows/system.h"

namespace hone {

/// The flags keep the working folder out of the search, where anyone may have put a library of that name.
SharedLibrary::SharedLibrary(const std::filesystem::path& file)
    : handle_(::LoadLibraryExW(
          std::filesystem::path(file).make_preferred().c_str(), nullptr,
          LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | (file.is_absolute() ? LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR : 0))) {
  if (handle_ != nullptr) return;
  const std::string cause = last_system_error();
  failure_ = file.string() + ": " + cause;
}

void* SharedLibrary::address_of(const char* name) const {
  return reinterpret_cast<void*>(::GetProcAddress(static_cast<HMODULE>(handle_), name));
}

}  // namespace hone
