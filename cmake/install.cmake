include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# The component "native" is for C++ users. A wheel holds only "wheel".
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME native)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Hone)
if(TARGET hone_command)
  install(TARGETS hone_command)
endif()
install(TARGETS hone EXPORT Hone INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/hone TYPE INCLUDE)
install(EXPORT Hone NAMESPACE Hone:: FILE HoneConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(HoneConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/HoneConfigVersion.cmake DESTINATION ${package_folder})

if(SKBUILD)
  install(TARGETS _native DESTINATION hone COMPONENT wheel)
  install(TARGETS hone_command DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
endif()
