find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# The stable ABI takes effect from Python 3.12 on.
nanobind_add_module(_native STABLE_ABI NB_SUPPRESS_WARNINGS native.cc commands.cc language_model.cc onnx.cc)
# It calls nothing that reads HDF5, so it holds no second copy of that library beside h5py's.
target_link_libraries(_native PRIVATE hone_api hone_commands)
target_compile_definitions(_native PRIVATE HONE_VERSION="${PROJECT_VERSION}")

# Makes the package importable from the build folder, with PYTHONPATH=BUILD/python.
set(package ${PROJECT_BINARY_DIR}/python/hone)
set_target_properties(_native hone_delegate tensorflowlite_c PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB_RECURSE python_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/hone hone/*.py hone/*.pyi hone/py.typed)
foreach(file IN LISTS python_files)
  configure_file(hone/${file} ${package}/${file} COPYONLY)
endforeach()
