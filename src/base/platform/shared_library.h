#pragma once

#include <filesystem>
#include <string>

namespace hone {

#if defined(_WIN32)
inline constexpr std::string_view kLibraryExtension = ".dll";
/// Between the folders of a variable such as PATH.
inline constexpr char kPathListSeparator = ';';
#else
inline constexpr std::string_view kLibraryExtension = ".so";
inline constexpr char kPathListSeparator = ':';
#endif

/// It stays loaded, since a driver may keep threads of its own.
class SharedLibrary {
 public:
  explicit SharedLibrary(const std::filesystem::path& file);

  /// Why it could not be loaded; empty if it was.
  const std::string& failure() const { return failure_; }

  /// Null if there is none.
  template <class Function>
  Function* function(const char* name) const {
    return handle_ == nullptr ? nullptr : reinterpret_cast<Function*>(address_of(name));
  }

 private:
  void* address_of(const char* name) const;

  void* handle_;
  std::string failure_;
};

}  // namespace hone
