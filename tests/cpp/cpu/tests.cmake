# The models' vectors are wider than the registers, which makes them slow to optimise, and their speed does not matter.
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/avx512_model.cc ${CMAKE_CURRENT_LIST_DIR}/avx_vnni_model.cc
  PROPERTIES COMPILE_OPTIONS "-O1;-Wno-psabi")

add_test(NAME InstructionSets.ShareNoCodeWithEachOther
  COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} "-DOBJECTS=$<FILTER:$<TARGET_OBJECTS:hone_runtime>,INCLUDE,/ukernels/>"
          -P ${CMAKE_CURRENT_LIST_DIR}/no_shared_code.cmake)
