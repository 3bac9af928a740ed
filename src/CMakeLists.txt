# Sources are found by folder, so that a new operator family, pass or test touches no build file.
function(hone_sources variable)
  list(TRANSFORM ARGN APPEND "/*.cc")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# What ships on a device. It needs no importer and no quantiser.
hone_sources(runtime_sources base graph ops formats/flat passes runtime backends)
list(FILTER runtime_sources EXCLUDE REGEX "/backends/cpu/isa/")  # kernels.cmake adds these, with their own flags.
add_library(hone_runtime STATIC ${runtime_sources} formats/model_file.cc)
target_include_directories(hone_runtime PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_include_directories(hone_runtime SYSTEM PUBLIC ${FLATBUFFERS_INCLUDE_DIR})
target_link_libraries(hone_runtime PUBLIC fmt::fmt Threads::Threads)
include(backends/cpu/kernels.cmake OPTIONAL)

# The classes of include/hone, and the compiler's steps behind them.
hone_sources(api_sources api quantize)
add_library(hone_api OBJECT ${api_sources})
target_link_libraries(hone_api PUBLIC hone_runtime)
