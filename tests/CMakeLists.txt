find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# The stand-in drivers get a folder of their own, which tests put on the library path.
foreach(driver IN ITEMS nvml:nvidia-ml:1 cuda:cuda:1 cupti:cupti:13)
  string(REPLACE ":" ";" driver ${driver})
  list(GET driver 0 source)
  list(GET driver 1 library)
  list(GET driver 2 version)
  add_library(standin_${source} SHARED standin/${source}.cpp)
  target_include_directories(standin_${source} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  set_target_properties(standin_${source} PROPERTIES OUTPUT_NAME ${library} SOVERSION ${version}
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standin)
endforeach()
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/standin)
foreach(rocm IN ITEMS amdhip64 hiprtc)
  file(CREATE_LINK libcuda.so.1 ${PROJECT_BINARY_DIR}/standin/lib${rocm}.so SYMBOLIC)
endforeach()
add_executable(standin-work standin/work.cpp)
add_executable(standin-job standin/job.cpp)
target_link_libraries(standin-job PRIVATE truewatt)
add_library(standin-kernel MODULE standin/kernel.cpp)
target_link_libraries(standin-kernel PRIVATE ${CMAKE_DL_LIBS})

# NVIDIA's own headers come from the wheels in requirements-dev.txt.
file(GLOB wheel_headers ${PROJECT_SOURCE_DIR}/build/venv/lib/*/site-packages/nvidia/*/include)
find_path(NVIDIA_INCLUDE_DIR cupti.h HINTS ${wheel_headers} PATHS /usr/local/cuda/include REQUIRED)
add_executable(nvtx-user hooks/nvtx_user.cpp)
target_include_directories(nvtx-user PRIVATE ${PROJECT_SOURCE_DIR}/src)
foreach(target IN ITEMS standin_cupti nvtx-user)
  target_include_directories(${target} SYSTEM PRIVATE ${NVIDIA_INCLUDE_DIR})
endforeach()

add_executable(within measure/within.cpp)
target_link_libraries(within PRIVATE truewatt-measure Threads::Threads)
add_executable(marker marks/marker.cpp)
target_link_libraries(marker PRIVATE truewatt Threads::Threads)

file(GLOB unit_sources CONFIGURE_DEPENDS */*_test.cpp)
add_executable(unit-tests ${unit_sources})
target_compile_options(unit-tests PRIVATE -O0)
target_link_libraries(unit-tests PRIVATE truewatt_cli GTest::gtest_main rapidcheck)
add_test(NAME unit COMMAND unit-tests)
set_tests_properties(unit PROPERTIES ENVIRONMENT RC_PARAMS=seed=1)

# scripts/fuzz links this with libFuzzer. Here it is only kept compiling.
add_library(log-fuzzer OBJECT logs/log_fuzzer.cpp)
target_link_libraries(log-fuzzer PRIVATE truewatt_logs)
