add_executable(bare-loop bare_loop.cpp)
add_executable(mark-cost mark_cost.cpp)
target_link_libraries(mark-cost PRIVATE truewatt)
