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
# The later sets replace only single kernels, so they are spared the slow tests of what lies between layers.
add_test(NAME TunedKernels.neon COMMAND hone_kernel_tests --gtest_filter=*/neon)
foreach(set IN ITEMS neon_dot neon_i8mm)
  add_test(NAME TunedKernels.${set} COMMAND hone_kernel_tests --gtest_filter=*/${set}-*Chains*:*Winograd*:*Padding*:*StrideSteps*:*Concatenation*:*EveryPair*)
endforeach()
set_tests_properties(TunedKernels.neon TunedKernels.neon_dot TunedKernels.neon_i8mm
  PROPERTIES FAIL_REGULAR_EXPRESSION "Running 0 tests")

add_executable(run_model arm/run_model.cc)
target_link_libraries(run_model PRIVATE hone_runtime)

# The tests spend most of their time in these two reference kernels.
set(slow_families convolution.cc fully_connected.cc)
list(TRANSFORM slow_families PREPEND ${PROJECT_SOURCE_DIR}/src/ops/families/)
set_source_files_properties(${slow_families} TARGET_DIRECTORY hone_runtime PROPERTIES COMPILE_OPTIONS -O1)

hone_precompile(hone_runtime)
hone_precompile(hone_kernel_tests <gmock/gmock.h>)
