#include <cstdio>

#include "cli/commands.hpp"
#include "record/sampler.hpp"

int main(int argc, char** argv) {
  const int status = truewatt::run_program(argc, argv);
  if (!truewatt::Sampler::has_left_threads_behind()) return status;
  std::fflush(nullptr);
  std::_Exit(status);
}
