# Builds against an installed Hone:  cmake -S examples/run -B build/run -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.25)
project(HoneExamples C CXX)
find_package(Hone REQUIRED)

add_executable(classify_c classify.c)
add_executable(classify_cpp classify.cc)
target_link_libraries(classify_c Hone::hone)
target_link_libraries(classify_cpp Hone::hone)

add_executable(chat_c chat.c)
add_executable(chat_cpp chat.cc)
target_link_libraries(chat_c Hone::text Hone::runtime)
target_link_libraries(chat_cpp Hone::text Hone::runtime)
