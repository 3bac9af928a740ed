# One file for each instruction set, with its own flags. They are optimised in every kind of build, since their
# templates mean nothing without inlining. Nothing unwinds through them.
set(kernel_folder ${CMAKE_CURRENT_LIST_DIR}/ukernels)
function(hone_instruction_set name)
  target_sources(hone_runtime PRIVATE ${kernel_folder}/${name}.cc)
  set_source_files_properties(${kernel_folder}/${name}.cc PROPERTIES COMPILE_OPTIONS "-O2;-fno-exceptions;-fno-math-errno;-fno-asynchronous-unwind-tables;${ARGN}")
endfunction()

if(EMSCRIPTEN)
  # Emscripten cannot mix its exceptions with a file that has none.
  target_sources(hone_runtime PRIVATE ${kernel_folder}/wasm/simd128.cc)
  set_source_files_properties(${kernel_folder}/wasm/simd128.cc PROPERTIES COMPILE_OPTIONS -O3)
  return()
endif()
hone_instruction_set(generic/portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  # GCC 12 warns of the undefined vectors in its own AVX-512 header.
  set(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -Wno-uninitialized $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  hone_instruction_set(x86/avx2 -mavx2 -mfma -mf16c)
  hone_instruction_set(x86/avx_vnni -mavx2 -mfma -mf16c -mavxvnni)
  hone_instruction_set(x86/avx512 ${avx512})
  # Its tile has no register to spare for the pointers that GCC would join into a vector.
  hone_instruction_set(x86/avx512_pairs ${avx512} -mavx512vnni -fno-tree-vectorize)
  hone_instruction_set(x86/avx512_vnni ${avx512} -mavx512vnni)
  hone_instruction_set(x86/avx512_vbmi ${avx512} -mavx512vbmi)
  hone_instruction_set(x86/avx512_bf16 ${avx512} -mavx512bf16)
  hone_instruction_set(x86/amx ${avx512})
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  # Before registers are allocated, GCC's scheduler moves loads so far up that it must spill.
  set(neon $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
  hone_instruction_set(arm/neon ${neon})
  # Zig takes -march for the name of a processor.
  set(with -march=armv8.2-a+)
  if(APPLE)
    set(with -Xclang -target-feature -Xclang +)
  endif()
  hone_instruction_set(arm/neon_dot ${neon} ${with}dotprod)
  hone_instruction_set(arm/neon_i8mm ${neon} ${with}i8mm)
  hone_instruction_set(arm/neon_bf16 ${neon} ${with}bf16)
endif()
