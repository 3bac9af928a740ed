# A wheel holds the Python module and the command. Any other install is for C++.
if(SKBUILD)
  install(TARGETS _native DESTINATION hone)
  install(TARGETS hone_command DESTINATION ${SKBUILD_SCRIPTS_DIR})
  return()
endif()

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Hone)
install(TARGETS hone_command)
install(TARGETS hone EXPORT Hone INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/hone TYPE INCLUDE)
install(EXPORT Hone NAMESPACE Hone:: FILE HoneConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(HoneConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/HoneConfigVersion.cmake DESTINATION ${package_folder})
