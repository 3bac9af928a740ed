# The functions that a header of include/hone declares, for linkers that take a list of what to export.
function(hone_c_functions header variable)
  set(header ${PROJECT_SOURCE_DIR}/include/hone/${header})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  file(READ ${header} declarations)
  string(REGEX MATCHALL "HONE_API [^(]*" functions "${declarations}")
  list(TRANSFORM functions REPLACE "^.*[ \n]" "")
  set(${variable} ${functions} PARENT_SCOPE)
endfunction()
