// A program that measures itself on the stand-in GPU, with its arguments as options. Prints two results: of all its
// work, and of a part that another thread measures meanwhile.
#include <cstdio>
#include <thread>

#include "../standin/true_power.hpp"
#include "truewatt/measure.hpp"
#include "truewatt/truewatt.h"

namespace {

void draw(double watts, double seconds) {
  standin::TruePower truth;
  const double start = standin::now();
  truewatt_begin_synced("work");
  truth.add({start, 0, watts});
  truth.add({start + seconds, 0, standin::kIdleWatts});
  std::this_thread::sleep_for(std::chrono::duration<double>(start + seconds - standin::now()));
  truewatt_end_synced("work");
}

}  // namespace

int main(int argc, char** argv) try {
  truewatt::Meter whole(std::vector<std::string>(argv + 1, argv + argc));
  draw(500, 0.5);
  std::string part;
  std::thread([&] {
    truewatt::Meter inner;
    draw(300, 0.7);
    part = inner.json();
  }).join();
  std::printf("[%s, %s, %f]\n", whole.json().c_str(), part.c_str(), whole.stop().energy_j);
} catch (const std::runtime_error& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
