# Sources are found by folder, so that a new operator family, pass or test touches no build file.
function(hone_sources variable)
  list(TRANSFORM ARGN APPEND "/*.cc")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

set(other_platform windows)
if(WIN32)
  set(other_platform posix)
endif()

# What ships on a device. It needs no importer and no quantiser.
hone_sources(runtime_sources base graph ops formats/flat formats/language passes runtime backends)
# kernels.cmake and opencl.cmake add these, with their own flags.
list(FILTER runtime_sources EXCLUDE REGEX "/backends/(cpu/ukernels|opencl)/")
list(FILTER runtime_sources EXCLUDE REGEX "/platform/${other_platform}/")
if(HONE_LIBRARY_ONLY)
  # Only the commands start processes.
  list(FILTER runtime_sources EXCLUDE REGEX "/platform/posix/process\\.cc$")
endif()
# These run once for a few nodes, so they are compiled for size.
hone_sources(seldom_sources backends/plugin formats/language passes/builder passes/language passes/one_compat passes/targets)
list(REMOVE_ITEM runtime_sources ${seldom_sources})
add_library(hone_seldom OBJECT ${seldom_sources})
add_library(hone_runtime STATIC $<TARGET_OBJECTS:hone_seldom> ${runtime_sources} formats/foreign_files.cc formats/model_file.cc)
target_include_directories(hone_runtime PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_include_directories(hone_runtime SYSTEM PUBLIC ${FLATBUFFERS_INCLUDE_DIR})
target_link_libraries(hone_runtime PUBLIC fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
# The library is to stay under 4 MB. Outside its loops, GCC's padding and copying of code gain no time that can be measured.
set(for_size $<$<CONFIG:Release>:-Os>)
target_compile_options(hone_runtime PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-align-functions -fno-align-jumps -fno-partial-inlining
  -fno-reorder-blocks-and-partition --param=max-inline-insns-single=40>)
target_include_directories(hone_seldom PRIVATE . ${PROJECT_SOURCE_DIR}/include)
target_include_directories(hone_seldom SYSTEM PRIVATE ${FLATBUFFERS_INCLUDE_DIR})
target_link_libraries(hone_seldom PRIVATE fmt::fmt)
target_compile_options(hone_seldom PRIVATE ${for_size})
include(backends/cpu/kernels.cmake)
include(backends/opencl/opencl.cmake)
# Packed weights that other sources have stored are stale.
file(GLOB_RECURSE digested *.cc *.h)
set(digest ${CMAKE_CURRENT_BINARY_DIR}/digest/source_digest.inc)
add_custom_command(OUTPUT ${digest} DEPENDS ${digested} COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}
  -DOUTPUT=${digest} -P ${PROJECT_SOURCE_DIR}/cmake/source_digest.cmake)
set_source_files_properties(runtime/weight_file.cc PROPERTIES OBJECT_DEPENDS ${digest}
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/digest)
# Every backend runs these reference kernels, whose plain loops GCC vectorises only at -O3.
set_source_files_properties(ops/families/conversion.cc ops/families/embedding.cc ops/families/resizing.cc ops/reference/dynamic_range.cc
  ops/reference/coded_matrix.cc ops/reference/ggml_blocks.cc
  PROPERTIES COMPILE_OPTIONS -O3)

# The same holds for the loops that pack weights, and those around the 16-bit products.
set_source_files_properties(backends/cpu/packing/panels.cc backends/cpu/packing/block_panels.cc
  backends/cpu/packing/dynamic_range_weights.cc backends/cpu/packing/paired_weights.cc
  backends/cpu/conv/int16_convolution.cc backends/cpu/conv/winograd_weights.cc
  PROPERTIES COMPILE_OPTIONS -O3)

# The classes of include/hone, and the compiler's steps behind them.
add_library(hone_engine OBJECT api/c_interface.cc api/engine.cc api/language_model.cc api/model.cc)
target_link_libraries(hone_engine PUBLIC hone_runtime)
target_compile_options(hone_engine PRIVATE ${for_size})

# In the place of TFLite's library, under its name.
if(NOT EMSCRIPTEN)
  hone_sources(tflite_c_sources tflite_c)
  add_library(tensorflowlite_c SHARED ${tflite_c_sources} api/model_files_of_runtime.cc)
  target_link_libraries(tensorflowlite_c PRIVATE hone_engine)
  target_compile_options(tensorflowlite_c PRIVATE ${for_size})
  hone_unite(tensorflowlite_c)
endif()
if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  include(${PROJECT_SOURCE_DIR}/cmake/runtime_alone.cmake)
  return()
endif()
hone_sources(api_sources api formats/metadata formats/text import quantize)
list(FILTER api_sources EXCLUDE REGEX "/api/(c_interface|engine|language_model|model|model_files_of_runtime)\\.cc$")
add_library(hone_api OBJECT ${api_sources})
target_sources(hone_api INTERFACE $<TARGET_OBJECTS:hone_engine>)
target_link_libraries(hone_api PUBLIC hone_runtime)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
find_path(JSON_INCLUDE_DIR nlohmann/json.hpp REQUIRED)
target_include_directories(hone_api SYSTEM PUBLIC ${PROTOZERO_INCLUDE_DIR} ${JSON_INCLUDE_DIR})

# The compiler spends its time in the runtime and in a few loops: calibration and gradients pass over every activation,
# and rounding over every weight. The rest is optimised lightly, which nearly halves the time to build it.
set(lightly $<$<CONFIG:Release>:-O1>)
target_compile_options(hone_api PRIVATE ${lightly})
set_source_files_properties(quantize/equalize.cc quantize/moments.cc quantize/range_choice.cc quantize/gptq.cc
  quantize/mending/gradients.cc quantize/mending/product_gradients.cc quantize/mending/rounding_noise.cc
  quantize/language/matrices.cc PROPERTIES COMPILE_OPTIONS -O3)
# A language model's first token waits for this.
set_source_files_properties(import/language/token_table.cc PROPERTIES COMPILE_OPTIONS -O2)
set_source_files_properties(quantize/language/block_rounding.cc PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")

# The libraries that applications link: all of Hone, or what runs .tflite and .circle files.
add_library(hone SHARED)
target_link_libraries(hone PRIVATE hone_api)
add_library(runtime SHARED api/model_files_of_runtime.cc)
target_link_libraries(runtime PRIVATE hone_engine)
set_target_properties(runtime PROPERTIES OUTPUT_NAME hone_runtime)
foreach(library IN ITEMS hone runtime)
  target_link_options(${library} PRIVATE LINKER:--no-undefined)
endforeach()

# Tokenizers, chat formats and generation. The application links it with either of those, which it calls. A cross build
# leaves it out unless the target has its two libraries.
set(HONE_LIBRARIES hone runtime)
if(NOT HONE_LIBRARY_ONLY)
  set(needed REQUIRED)
endif()
find_library(PCRE2_LIBRARY pcre2-8 ${needed})
find_library(UTF8PROC_LIBRARY utf8proc ${needed})
if(PCRE2_LIBRARY AND UTF8PROC_LIBRARY)
  hone_sources(text_sources text)
  add_library(hone_tokenizers OBJECT ${text_sources})
  target_link_libraries(hone_tokenizers PUBLIC hone_runtime ${PCRE2_LIBRARY} ${UTF8PROC_LIBRARY})
  hone_unite(hone_tokenizers)
  add_library(text SHARED)
  target_link_libraries(text PRIVATE hone_tokenizers)
  set_target_properties(text PROPERTIES OUTPUT_NAME hone_text)
  list(APPEND HONE_LIBRARIES text)
endif()
set(HONE_LIBRARIES ${HONE_LIBRARIES} PARENT_SCOPE)
foreach(library IN LISTS HONE_LIBRARIES)
  target_compile_features(${library} PUBLIC cxx_std_20)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_options(${library} PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
  set_target_properties(${library} PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  add_library(Hone::${library} ALIAS ${library})
endforeach()

# A plug-in needs only the headers.
add_library(plugin INTERFACE)

# What LiteRT loads. Like a device, it needs only the runtime.
hone_sources(delegate_sources delegate)
add_library(hone_delegate SHARED ${delegate_sources})
target_link_libraries(hone_delegate PRIVATE hone_runtime)
target_link_options(hone_delegate PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/delegate/exports.map
  LINKER:--no-undefined)

target_link_options(tensorflowlite_c PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/tflite_c/exports.map
  LINKER:--no-undefined)

foreach(target IN ITEMS hone_runtime hone_seldom hone_opencl hone_engine hone_api hone_delegate)
  hone_unite(${target})
endforeach()

if(HONE_LIBRARY_ONLY)
  return()
endif()

# What the commands do. inih and HDF5 are linked statically, so that an installed command needs none of them;
# the shared HDF5 would also load curl and its thirty libraries at every start.
find_package(ZLIB REQUIRED)
find_library(INIH_LIBRARY libinih.a REQUIRED)
find_library(ZIP_LIBRARY zip REQUIRED)
find_path(HDF5_INCLUDE_DIR hdf5.h PATH_SUFFIXES hdf5/serial REQUIRED)
find_library(HDF5_LIBRARY libhdf5.a PATH_SUFFIXES hdf5/serial REQUIRED)
find_path(MAGICK_INCLUDE_DIR magick/api.h PATH_SUFFIXES GraphicsMagick REQUIRED)
find_path(SNDFILE_INCLUDE_DIR sndfile.h REQUIRED)
find_library(SZIP_LIBRARY libsz.a REQUIRED)
find_library(AEC_LIBRARY libaec.a REQUIRED)
hone_sources(tools_sources codegen formats/samples tools)
add_library(hone_tools STATIC ${tools_sources})
target_link_libraries(hone_tools PUBLIC hone_api PRIVATE hone_tokenizers ${INIH_LIBRARY}
  ${ZIP_LIBRARY} ${HDF5_LIBRARY} ${SZIP_LIBRARY} ${AEC_LIBRARY} ZLIB::ZLIB ${CMAKE_DL_LIBS})
target_include_directories(hone_tools SYSTEM PRIVATE ${HDF5_INCLUDE_DIR} ${MAGICK_INCLUDE_DIR} ${SNDFILE_INCLUDE_DIR})
target_compile_options(hone_tools PRIVATE ${lightly})
# Every pixel passes through these.
set_source_files_properties(formats/samples/image.cc formats/samples/image_file.cc PROPERTIES COMPILE_OPTIONS -O2)
# As an object of its own it stays out of the Python module, and HDF5 with it.
set_source_files_properties(formats/samples/hdf5.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Likewise, so that the fuzzer can put its own in this one's place.
set_source_files_properties(base/platform/pages.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
hone_unite(hone_tools)

hone_embed(hone_tools tools/report/page.html tools/report/page.css tools/report/layout.js tools/report/page.js)

# The kernels of generated C, as the entries of a map from each file's name to its text.
file(GLOB c_kernels CONFIGURE_DEPENDS codegen/kernels/*)
hone_embed(hone_tools ${c_kernels})
list(TRANSFORM c_kernels REPLACE ".*/(.*)" "{\"\\1\",\n#include \"embedded/\\1.inc\"\n},\n")
list(JOIN c_kernels "" entries)
file(CONFIGURE OUTPUT embedded/c_kernels.inc CONTENT "@entries@" @ONLY)
