# Compiles the files of each folder in batches. One at a time, two thirds of the build would go into reading the same
# headers and generating the same templates again. So the files of a folder must not use one private name for two things.
# CMake leaves alone the files that have flags of their own.
function(hone_unite target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${HONE_UNITE} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cc$")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE path)
    cmake_path(GET path PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER ${folder} folder)
    # A larger batch would take over a gigabyte to compile.
    math(EXPR batch "(0${files_in_${folder}}) / 15")
    math(EXPR files_in_${folder} "0${files_in_${folder}} + 1")
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}_${batch})
  endforeach()
endfunction()
