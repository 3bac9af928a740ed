# A compiler for another system must not see this one's C library, so it gets links to just the folders of headers that
# are the same everywhere.
set(borrowed ${PROJECT_BINARY_DIR}/borrowed_headers)
file(MAKE_DIRECTORY ${borrowed})
foreach(header IN ITEMS fmt/format.h flatbuffers/flatbuffers.h CL/cl.h)
  cmake_path(GET header PARENT_PATH folder)
  find_path(parent_of_${folder} ${header} PATHS /usr/include /usr/local/include NO_CMAKE_FIND_ROOT_PATH REQUIRED)
  file(CREATE_LINK ${parent_of_${folder}}/${folder} ${borrowed}/${folder} SYMBOLIC)
endforeach()
foreach(variable IN ITEMS FMT_INCLUDE_DIR FLATBUFFERS_INCLUDE_DIR OPENCL_INCLUDE_DIR)
  set(${variable} ${borrowed} CACHE PATH "")
endforeach()
