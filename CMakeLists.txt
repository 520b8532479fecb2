cmake_minimum_required(VERSION 3.22)
project(truewatt VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Energy of GPU and CPU work, with the sensor's distortion removed")

option(TRUEWATT_TESTS "Build the tests, stand-in drivers and benchmarks" OFF)
option(TRUEWATT_PYTHON "Build the Python package in place; pip does so by itself" OFF)
option(TRUEWATT_WERROR "Treat compiler warnings as errors" OFF)
option(TRUEWATT_PORTABLE "Link everything but the C library statically" OFF)
set(TRUEWATT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
set(TRUEWATT_SANITIZE_LAYERS "" CACHE STRING "Folders under src/ to build with address,undefined, while the rest is as usual")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Most of the compiler's time goes into the standard headers, so it is given several sources at once.
set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile several sources at once")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 12 CACHE STRING "How many")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_INSTALL_LIBDIR lib CACHE PATH "Folder for libraries, under the prefix")
include(GNUInstallDirs)

add_compile_options($<$<COMPILE_LANGUAGE:C,CXX>:-Wall> $<$<COMPILE_LANGUAGE:C,CXX>:-Wextra>
                    $<$<COMPILE_LANGUAGE:C,CXX>:-Wshadow> $<$<COMPILE_LANGUAGE:C,CXX>:-Wno-missing-field-initializers>)
# GCC 12 warns falsely inside std::string (its bug 105329), and takes the sources of a unity build for headers.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict> $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
if(TRUEWATT_WERROR)
  add_compile_options($<$<COMPILE_LANGUAGE:C,CXX>:-Werror>)
endif()
if(TRUEWATT_SANITIZE)
  add_compile_options(-fsanitize=${TRUEWATT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TRUEWATT_SANITIZE})
  # Instrumented code makes GCC warn falsely inside the standard library.
  add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-maybe-uninitialized>)
endif()

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE_PROGRAM})
endif()

include(cmake/dependencies.cmake)
add_subdirectory(src)
if(TRUEWATT_PYTHON OR SKBUILD)
  add_subdirectory(python)
endif()
include(cmake/install.cmake)

if(TRUEWATT_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
endif()
