include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# The component "native" is for C++ users. A wheel holds only "wheel".
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME native)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Hone)
if(TARGET hone_command)
  install(TARGETS hone_command)
  install(FILES ${HONE_COMMAND_LINKS} TYPE BIN)
endif()
install(TARGETS ${HONE_LIBRARIES} plugin EXPORT Hone INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS hone_delegate)
# In a folder of its own, so that it takes the place of no installed TFLite unasked.
install(TARGETS tensorflowlite_c DESTINATION ${CMAKE_INSTALL_LIBDIR}/hone)
install(DIRECTORY include/hone TYPE INCLUDE)
install(EXPORT Hone NAMESPACE Hone:: FILE HoneConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(HoneConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/HoneConfigVersion.cmake DESTINATION ${package_folder})

# The prefix is found from the file's own place, so that an installation may be moved.
file(RELATIVE_PATH to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
foreach(target IN LISTS HONE_LIBRARIES)
  string(REGEX REPLACE "^hone_hone$" hone library hone_${target})
  configure_file(cmake/hone.pc.in ${library}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${library}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()
