# The tests of threads under ThreadSanitizer. Only the folders that several threads run are compiled again; the linker
# takes the rest from the ordinary build.
set(root ${PROJECT_SOURCE_DIR}/src)
hone_sources(threaded_sources ${root}/runtime ${root}/backends/cpu ${root}/quantize)
list(FILTER threaded_sources EXCLUDE REGEX "/(ukernels|mending)/|weight_file")
foreach(name IN ITEMS api/c_interface api/engine api/model backends/cpu/ukernels/generic/portable)
  list(APPEND threaded_sources ${root}/${name}.cc)
endforeach()
set_source_files_properties(${root}/backends/cpu/ukernels/generic/portable.cc PROPERTIES COMPILE_OPTIONS -O1)

add_library(hone_api_archive STATIC EXCLUDE_FROM_ALL $<TARGET_OBJECTS:hone_api>)
target_link_libraries(hone_api_archive PUBLIC hone_runtime)
add_executable(hone_race_tests EXCLUDE_FROM_ALL ${threaded_sources} cpp/cpu/random_net.cc cpp/thread_pool_test.cc
               cpp/threads_test.cc)
target_include_directories(hone_race_tests PRIVATE cpp)
target_compile_options(hone_race_tests PRIVATE -O0 -g1 -fsanitize=thread)
target_link_options(hone_race_tests PRIVATE -fsanitize=thread)
target_link_libraries(hone_race_tests PRIVATE hone_api_archive hone_runtime GTest::gmock GTest::gtest_main)
hone_unite(hone_race_tests)
