find_package(CLI11 REQUIRED)

add_library(hone_commands STATIC commands.cc one_commands.cc)
target_include_directories(hone_commands INTERFACE .)
target_link_libraries(hone_commands PUBLIC hone_tools PRIVATE CLI11::CLI11)
target_compile_definitions(hone_commands PRIVATE HONE_VERSION="${PROJECT_VERSION}")
target_compile_options(hone_commands PRIVATE $<$<CONFIG:Release>:-O1>)
hone_unite(hone_commands)

add_executable(hone_command main.cc)
target_link_libraries(hone_command PRIVATE hone_commands)
set_target_properties(hone_command PROPERTIES OUTPUT_NAME hone RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# ONE's commands are other names of the program: links, or scripts in a wheel, which cannot hold links.
set(names onecc one-build one-import one-import-tf one-import-tflite one-import-bcq one-import-onnx one-resize
  one-optimize one-quantize one-partition one-pack one-codegen one-profile one-infer)
foreach(name IN LISTS names)
  file(CREATE_LINK hone ${PROJECT_BINARY_DIR}/${name} SYMBOLIC)
  configure_file(launcher.sh.in launchers/${name} @ONLY)
  list(APPEND links ${PROJECT_BINARY_DIR}/${name})
  list(APPEND launchers ${CMAKE_CURRENT_BINARY_DIR}/launchers/${name})
endforeach()
set(HONE_COMMAND_LINKS ${links} PARENT_SCOPE)
set(HONE_COMMAND_LAUNCHERS ${launchers} PARENT_SCOPE)
