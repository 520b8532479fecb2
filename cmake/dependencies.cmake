if(TRUEWATT_PORTABLE)
  set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
  add_link_options(-static-libstdc++ -static-libgcc)
endif()

find_package(Threads REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(ZLIB REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
# Only libcurl's header is needed here: the library is opened when a command first speaks HTTP.
find_path(CURL_HEADER_DIR curl/curl.h)

# Not every distribution ships CMake packages for these.
find_path(BOOST_MATH_INCLUDE_DIR boost/math/distributions/students_t.hpp REQUIRED)
find_path(FAST_FLOAT_INCLUDE_DIR fast_float/fast_float.h REQUIRED)
find_path(ZSTD_INCLUDE_DIR zstd.h REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)

add_library(truewatt_zstd INTERFACE)
target_include_directories(truewatt_zstd SYSTEM INTERFACE ${ZSTD_INCLUDE_DIR})
target_link_libraries(truewatt_zstd INTERFACE ${ZSTD_LIBRARY})

if(TRUEWATT_PORTABLE)
  set(TRUEWATT_FMT fmt::fmt-header-only)
else()
  set(TRUEWATT_FMT fmt::fmt)
endif()
