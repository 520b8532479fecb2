add_executable(bare-loop bare_loop.cpp)
