find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_native NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE native.cpp)
target_compile_options(nanobind-static PRIVATE -w)
target_link_libraries(_native PRIVATE truewatt_measure truewatt)
# With the old kind of search path, a conda Python's own C++ library is found, which its other packages need.
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete LINKER:--disable-new-dtags)

if(SKBUILD)
  set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS _native truewatt LIBRARY DESTINATION truewatt NAMELINK_SKIP)
else()
  # With this folder of the build on PYTHONPATH, the package can be imported in place.
  set(package ${CMAKE_CURRENT_BINARY_DIR}/truewatt)
  set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
  file(MAKE_DIRECTORY ${package})
  file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/truewatt truewatt/*.py)
  foreach(module IN LISTS modules)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/truewatt/${module} ${package}/${module} SYMBOLIC)
  endforeach()
endif()
