# Builds against an installed Hone:  cmake -S examples/backend -B build/backend -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.25)
project(HoneExampleBackend C)
find_package(Hone REQUIRED)

add_library(hone_backend_dense MODULE dense.c)
target_link_libraries(hone_backend_dense PRIVATE Hone::plugin)
