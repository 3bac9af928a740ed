# The folder `package` of the build is the npm package.
set(package ${PROJECT_BINARY_DIR}/package)
add_executable(hone_web ${PROJECT_SOURCE_DIR}/src/api/model_files_of_runtime.cc)
target_link_libraries(hone_web PRIVATE hone_engine)
set_target_properties(hone_web PROPERTIES OUTPUT_NAME runtime SUFFIX .mjs RUNTIME_OUTPUT_DIRECTORY ${package})

hone_c_functions(hone.h functions)
list(TRANSFORM functions PREPEND _)
list(JOIN functions "," functions)
# A higher level would call a Binaryen that is newer than conda-forge's. The code itself is compiled at -O2.
target_link_options(hone_web PRIVATE -O1 -sASSERTIONS=0 LINKER:--strip-all --no-entry -sEXPORTED_FUNCTIONS=_malloc,_free,${functions} -sEXPORT_ES6 -sMODULARIZE
  -sEXPORTED_RUNTIME_METHODS=HEAPU8,UTF8ToString,stringToNewUTF8 -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=2GB -sSTACK_SIZE=1MB
  -sENVIRONMENT=web,worker,node -sFILESYSTEM=0)

configure_file(package.json.in ${package}/package.json @ONLY)
foreach(file IN ITEMS index.js index.d.ts classify.html ${PROJECT_SOURCE_DIR}/LICENSE)
  configure_file(${file} ${package}/ COPYONLY)
endforeach()
