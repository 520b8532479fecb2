#include "cli/commands.hpp"

int main(int argc, char** argv) { return truewatt::run_program(argc, argv); }
