include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# The component "native" is for C++ users. A wheel holds only "wheel".
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME native)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Hone)
if(TARGET hone_command)
  install(TARGETS hone_command)
  install(FILES ${HONE_COMMAND_LINKS} TYPE BIN)
endif()
install(TARGETS hone runtime plugin EXPORT Hone INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS hone_delegate)
install(DIRECTORY include/hone TYPE INCLUDE)
install(EXPORT Hone NAMESPACE Hone:: FILE HoneConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(HoneConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/HoneConfigVersion.cmake DESTINATION ${package_folder})

# The prefix is found from the file's own place, so that an installation may be moved.
file(RELATIVE_PATH to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
foreach(library IN ITEMS hone hone_runtime)
  configure_file(cmake/hone.pc.in ${library}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${library}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

if(SKBUILD)
  install(TARGETS _native hone_delegate DESTINATION hone COMPONENT wheel)
  install(TARGETS hone_command DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
  install(PROGRAMS ${HONE_COMMAND_LAUNCHERS} DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
endif()
