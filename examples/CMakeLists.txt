cmake_minimum_required(VERSION 3.22)
project(truewatt_example C CXX)

find_package(truewatt REQUIRED)
add_executable(regions regions.cpp)
target_link_libraries(regions PRIVATE truewatt::truewatt)

add_executable(measure measure.c)
target_link_libraries(measure PRIVATE truewatt::measure)
