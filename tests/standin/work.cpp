// Usage: standin-work GPU WATTS SECONDS [WATTS SECONDS]...
// Makes a stand-in GPU draw each power in turn, and leaves it idle.
#include <string>
#include <thread>

#include "true_power.hpp"

int main(int argc, char** argv) {
  if (argc < 4 || argc % 2 != 0) return 2;
  standin::TruePower truth;
  const double gpu = std::atof(argv[1]);
  double time = standin::now();
  for (int i = 2; i < argc; i += 2) {
    truth.add({time, gpu, std::atof(argv[i])});
    time += std::atof(argv[i + 1]);
  }
  truth.add({time, gpu, standin::kIdleWatts});
  std::this_thread::sleep_for(std::chrono::duration<double>(time - standin::now()));
}
