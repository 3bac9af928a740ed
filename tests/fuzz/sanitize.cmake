# One instrumented build serves the tests and the fuzzer. It is tuned for the time that it takes to compile.
hone_sources(fuzz_sources fuzz)
add_executable(hone_fuzz ${fuzz_sources})
target_link_libraries(hone_fuzz PRIVATE hone_api hone_tools)
target_link_options(hone_fuzz PRIVATE -fsanitize=fuzzer)

set(sanitizers -fsanitize=address,undefined)
# These would double the time, and AddressSanitizer or the processor catches what they do.
list(APPEND sanitizers -fno-sanitize=null,pointer-overflow,object-size,function,vptr,alignment)
foreach(target IN ITEMS hone_runtime hone_seldom hone_opencl hone_engine hone_api hone_tokenizers hone_tools)
  target_compile_options(${target} PRIVATE ${sanitizers} -fsanitize-coverage=inline-8bit-counters,pc-table)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    if(source MATCHES "/ukernels/")
      set_property(SOURCE ${source} TARGET_DIRECTORY ${target} APPEND PROPERTY COMPILE_OPTIONS
        -O1 -fno-sanitize=undefined -fno-sanitize-coverage=inline-8bit-counters,pc-table)
    elseif(source MATCHES "/(formats/flat/table_reader|import/protobuf|import/tensorflow/checkpoint)\\.cc$")
      # They read numbers from wherever a file says, which only some processors allow.
      set_property(SOURCE ${source} TARGET_DIRECTORY ${target} PROPERTY COMPILE_OPTIONS -fsanitize=alignment)
    else()
      set_property(SOURCE ${source} TARGET_DIRECTORY ${target} PROPERTY COMPILE_OPTIONS)
    endif()
  endforeach()
endforeach()
# ONNX and TensorFlow state in 64 bits what the graph holds in 32.
target_compile_options(hone_api PRIVATE -fsanitize=implicit-signed-integer-truncation)
target_link_options(hone_runtime INTERFACE -fsanitize=address,undefined)

# Only the product is checked in full.
foreach(target IN ITEMS hone_command hone_fuzz hone_tests)
  target_compile_options(${target} PRIVATE -fsanitize=address)
endforeach()
target_compile_options(hone_command PRIVATE -O0)
target_compile_options(hone_tests PRIVATE -O0)
set_property(SOURCE cpp/cpu/avx512_model.cc cpp/cpu/avx_vnni_model.cc APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=address)
hone_unite(hone_fuzz)
