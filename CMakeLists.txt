cmake_minimum_required(VERSION 3.25)
project(Hone VERSION 0.1.0 DESCRIPTION "On-device neural-network compiler and runtime" LANGUAGES CXX)

option(HONE_PYTHON "Build the Python module" OFF)
option(HONE_TESTS "Build the C++ tests" OFF)
option(HONE_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# -O3 costs compile time and size, and the kernels unroll their own loops.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

# A fused multiply-add that the compiler chose would change integers that are computed through floats.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off $<$<BOOL:${HONE_WERROR}>:-Werror>)

find_package(fmt REQUIRED)
find_package(Threads REQUIRED)
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)

include(cmake/jobs.cmake)
add_subdirectory(src)
add_subdirectory(apps/cli)
if(HONE_PYTHON)
  add_subdirectory(apps/python)
endif()
if(HONE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
include(cmake/install.cmake)
