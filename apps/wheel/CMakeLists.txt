# The package's folder is also a prefix, with include and lib.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME wheel)
install(TARGETS _native hone_delegate tensorflowlite_c DESTINATION hone)
install(TARGETS hone_command DESTINATION ${SKBUILD_SCRIPTS_DIR})
install(PROGRAMS ${HONE_COMMAND_LAUNCHERS} DESTINATION ${SKBUILD_SCRIPTS_DIR})
# A wheel cannot hold links.
install(TARGETS ${HONE_LIBRARIES} plugin EXPORT HoneWheel LIBRARY DESTINATION hone/lib NAMELINK_SKIP
  INCLUDES DESTINATION hone/include)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/hone DESTINATION hone/include)
install(EXPORT HoneWheel NAMESPACE Hone:: FILE HoneConfig.cmake DESTINATION hone/lib/cmake/Hone)
install(FILES ${PROJECT_BINARY_DIR}/HoneConfigVersion.cmake DESTINATION hone/lib/cmake/Hone)

find_package(Python REQUIRED COMPONENTS Interpreter)
find_program(PATCHELF patchelf REQUIRED)
find_library(MAGICK_LIBRARY libGraphicsMagick-Q16.so.3 REQUIRED)
find_library(SNDFILE_LIBRARY libsndfile.so.1 REQUIRED)
install(CODE "
  set(patchelf [[${PATCHELF}]])
  set(loaded_by_name [[${MAGICK_LIBRARY};${SNDFILE_LIBRARY}]])
  set(command [[${SKBUILD_SCRIPTS_DIR}/hone]])
  set(python_minor ${Python_VERSION_MINOR})")
install(SCRIPT bundle_libraries.cmake)
