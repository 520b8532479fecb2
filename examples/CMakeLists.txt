cmake_minimum_required(VERSION 3.22)
project(truewatt_example CXX)

find_package(truewatt REQUIRED)
add_executable(regions regions.cpp)
target_link_libraries(regions PRIVATE truewatt::truewatt)
