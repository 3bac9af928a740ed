# One file for each instruction set, with its own flags. They are optimised in every kind of build, since their
# templates mean nothing without inlining.
set(kernel_folder ${CMAKE_CURRENT_LIST_DIR}/isa)
function(hone_instruction_set name)
  target_sources(hone_runtime PRIVATE ${kernel_folder}/${name}.cc)
  set_source_files_properties(${kernel_folder}/${name}.cc PROPERTIES COMPILE_OPTIONS "-O2;${ARGN}")
endfunction()

hone_instruction_set(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  # GCC 12 warns of the undefined vectors in its own AVX-512 header.
  set(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -Wno-uninitialized $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  hone_instruction_set(avx2 -mavx2 -mfma)
  hone_instruction_set(avx512 ${avx512})
  hone_instruction_set(avx512_vnni ${avx512} -mavx512vnni)
endif()
