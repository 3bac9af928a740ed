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
# One process for each instruction set, since the emulator translates the program anew in each.
foreach(set IN ITEMS neon neon_dot neon_i8mm)
  add_test(NAME TunedKernels.${set} COMMAND hone_kernel_tests --gtest_filter=*/${set})
  set_tests_properties(TunedKernels.${set} PROPERTIES FAIL_REGULAR_EXPRESSION "Running 0 tests")
endforeach()

add_executable(run_model arm/run_model.cc)
target_link_libraries(run_model PRIVATE hone_runtime)

# Most of the time of an unoptimised build would go into reading these again for each file.
set(common_headers <algorithm> <filesystem> <functional> <map> <memory> <optional> <span> <variant> <fmt/format.h>)
target_precompile_headers(hone_runtime PRIVATE ${common_headers})
target_precompile_headers(hone_kernel_tests PRIVATE ${common_headers} <gmock/gmock.h>)
