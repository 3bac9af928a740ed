# What scripts/test-arm runs. GoogleTest is built from Debian's sources, since its libraries are the host's.
find_path(GOOGLETEST_SOURCE_DIR googlemock/src/gmock-all.cc PATHS /usr/src/googletest REQUIRED)
hone_sources(kernel_test_sources cpp/cpu)
list(FILTER kernel_test_sources EXCLUDE REGEX "_model\\.cc$")
add_library(googletest OBJECT ${GOOGLETEST_SOURCE_DIR}/googletest/src/gtest-all.cc
            ${GOOGLETEST_SOURCE_DIR}/googlemock/src/gmock-all.cc ${GOOGLETEST_SOURCE_DIR}/googlemock/src/gmock_main.cc)
target_include_directories(googletest SYSTEM PRIVATE ${GOOGLETEST_SOURCE_DIR}/googletest ${GOOGLETEST_SOURCE_DIR}/googlemock)

add_executable(hone_kernel_tests ${kernel_test_sources})
target_include_directories(hone_kernel_tests PRIVATE cpp)
target_link_libraries(hone_kernel_tests PRIVATE hone_runtime googletest)
function(hone_test_kernels set)
  add_test(NAME TunedKernels.${set} COMMAND hone_kernel_tests --gtest_filter=*/${set}${ARGN})
  set_tests_properties(TunedKernels.${set} PROPERTIES FAIL_REGULAR_EXPRESSION "Running 0 tests")
endfunction()
# The later sets replace only single kernels, so they are spared the slow tests of what lies between layers.
set(single_layers -*Chains*:*Winograd*:*Padding*:*StrideSteps*:*Concatenation*:*EveryPair*)
if(CMAKE_SIZEOF_VOID_P EQUAL 4)
  hone_test_kernels(portable)
else()
  hone_test_kernels(neon)
  hone_test_kernels(neon_dot ${single_layers})
  hone_test_kernels(neon_i8mm ${single_layers})
endif()

add_executable(run_model arm/run_model.cc)
target_link_libraries(run_model PRIVATE hone_runtime)

# The tests spend most of their time in these two reference kernels.
set(slow_families convolution.cc fully_connected.cc)
list(TRANSFORM slow_families PREPEND ${PROJECT_SOURCE_DIR}/src/ops/families/)
set_source_files_properties(${slow_families} TARGET_DIRECTORY hone_runtime PROPERTIES COMPILE_OPTIONS -O1)

hone_unite(hone_kernel_tests)
