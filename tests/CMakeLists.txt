include(cpp/cpu/tests.cmake)
if(HONE_LIBRARY_ONLY)
  include(arm/tests.cmake)
  return()
endif()

find_package(GTest REQUIRED)
include(GoogleTest)

hone_sources(test_sources cpp)
add_executable(hone_tests ${test_sources})
target_include_directories(hone_tests PRIVATE cpp)
target_link_libraries(hone_tests PRIVATE hone_api hone_tools GTest::gmock GTest::gtest_main)
gtest_discover_tests(hone_tests DISCOVERY_MODE PRE_TEST)
