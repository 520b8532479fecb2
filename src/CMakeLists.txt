# One static library per folder, made of the sources in that folder.
function(truewatt_layer name)
  cmake_parse_arguments(LAYER "" "" "USES;NEEDS" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  list(TRANSFORM LAYER_USES PREPEND truewatt_)
  add_library(truewatt_${name} STATIC ${sources})
  target_include_directories(truewatt_${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(truewatt_${name} PUBLIC ${LAYER_USES} ${TRUEWATT_FMT} PRIVATE ${LAYER_NEEDS})
endfunction()

truewatt_layer(core)
target_include_directories(truewatt_core SYSTEM PUBLIC ${FAST_FLOAT_INCLUDE_DIR})
target_compile_definitions(truewatt_core PUBLIC TRUEWATT_VERSION="${PROJECT_VERSION}")
truewatt_layer(estimate USES core NEEDS Eigen3::Eigen)
truewatt_layer(logs USES core)
truewatt_layer(store USES core NEEDS SQLite::SQLite3 truewatt_zstd nlohmann_json::nlohmann_json Threads::Threads
               ${CMAKE_DL_LIBS})
truewatt_layer(sensors USES core NEEDS ${CMAKE_DL_LIBS})
# The marks go into users' programs as libtruewatt.so, which must need no C++ runtime, and into our own as they are.
add_library(truewatt_marks OBJECT marks/marks.cpp)
target_include_directories(truewatt_marks PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_compile_options(truewatt_marks PRIVATE -fno-exceptions -fno-rtti -fvisibility=hidden)
add_library(truewatt SHARED $<TARGET_OBJECTS:truewatt_marks>)
target_include_directories(truewatt INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(truewatt PROPERTIES LINKER_LANGUAGE C VERSION ${PROJECT_VERSION} SOVERSION 0)
target_link_options(truewatt PRIVATE LINKER:--as-needed LINKER:-z,nodelete)

truewatt_layer(record USES sensors store NEEDS Threads::Threads)
truewatt_layer(analysis USES store logs estimate NEEDS Threads::Threads)
truewatt_layer(report USES core NEEDS nlohmann_json::nlohmann_json)
truewatt_layer(experiment USES record analysis NEEDS Threads::Threads)
truewatt_layer(cli USES experiment report marks NEEDS CLI11::CLI11)

add_executable(truewatt_program cli/main.cpp)
set_target_properties(truewatt_program PROPERTIES OUTPUT_NAME truewatt)
target_link_libraries(truewatt_program PRIVATE truewatt_cli)

