find_package(CLI11 REQUIRED)

add_executable(hone_command main.cc)
target_link_libraries(hone_command PRIVATE hone_tools CLI11::CLI11)
target_compile_definitions(hone_command PRIVATE HONE_VERSION="${PROJECT_VERSION}")
set_target_properties(hone_command PROPERTIES OUTPUT_NAME hone RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
