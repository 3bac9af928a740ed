# Ninja starts more compilers than there are cores, and each can take a gigabyte: too much for a small board.
cmake_host_system_information(RESULT megabytes QUERY TOTAL_PHYSICAL_MEMORY)
include(ProcessorCount)
ProcessorCount(usable_cores)

math(EXPR jobs "${megabytes} / 1500 + 1")
if(usable_cores GREATER 0 AND usable_cores LESS jobs)
  set(jobs ${usable_cores})
endif()
set_property(GLOBAL APPEND PROPERTY JOB_POOLS hone_compile=${jobs})
set(CMAKE_JOB_POOL_COMPILE hone_compile)
