// Usage: marker SCENARIO [NUMBERS...]
// A program that marks regions in the way that a test asks for.
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "../standin/true_power.hpp"
#include "truewatt/truewatt.hpp"

namespace {

void wait_until(double time) {
  while (standin::now() < time) continue;
}

/// Kernels of 2-20 ms in random order on the stand-in GPU, each of which starts `queued_s` after its mark.
/// Prints the joules that each kind used.
void kernels(double seconds, double queued_s) {
  constexpr std::array kNames{"gemm", "copy", "reduce"};
  constexpr std::array kWatts{550.0, 320.0, 180.0};
  std::array<double, 3> joules{};
  standin::TruePower truth;
  std::mt19937 random(1);
  for (const double end = standin::now() + seconds; standin::now() < end;) {
    const std::size_t kind = random() % kNames.size();
    const double start = standin::now();
    truth.add({start + queued_s, 0, kWatts[kind]});
    truewatt_begin(kNames[kind]);
    wait_until(start + std::uniform_real_distribution(0.002, 0.02)(random));
    truewatt_end(kNames[kind]);
    const double stop = standin::now();
    truth.add({stop + queued_s, 0, standin::kIdleWatts});
    joules[kind] += kWatts[kind] * (stop - start);
    wait_until(stop + std::uniform_real_distribution(0.0, 0.005)(random));
  }
  wait_until(standin::now() + queued_s);
  std::printf("{\"gemm\": %f, \"copy\": %f, \"reduce\": %f}\n", joules[0], joules[1], joules[2]);
}

void threads(int count, int batches, int pairs_per_batch) {
  std::vector<std::jthread> all;
  for (int i = 0; i < count; ++i) {
    all.emplace_back([=] {
      const auto start = std::chrono::steady_clock::now();
      for (int batch = 1; batch <= batches; ++batch) {
        for (int pair = 0; pair < pairs_per_batch; ++pair) const truewatt::ScopedRegion region("work");
        std::this_thread::sleep_until(start + std::chrono::milliseconds(10 * batch));
      }
    });
  }
}

void mark_once(const char* name) { const truewatt::ScopedRegion region(name); }

void awkward() {
  std::string buffer = "name0";
  for (const char digit : {'1', '2', '1'}) {
    buffer.back() = digit;
    mark_once(buffer.c_str());
  }
  mark_once(nullptr);
  mark_once(std::string(1 << 20, 'x').c_str());
  mark_once("\xff\xfe");
  truewatt_end("never begun");
  truewatt_begin("never ended");
  truewatt_begin("handed over");
  std::thread([] { truewatt_end("handed over"); }).join();
  truewatt_begin("forked");
  if (fork() == 0) {
    mark_once("child");
    _exit(0);
  }
  wait(nullptr);
  truewatt_end("forked");
  std::atexit([] { mark_once("at exit"); });
}

void outlive_the_reader() {
  const pid_t reader = getppid();
  kill(reader, SIGKILL);
  while (getppid() == reader) continue;
  for (int i = 0; i < 1'000'000; ++i) mark_once("unread");
  std::puts("survived");
}

}  // namespace

int main(int argc, char** argv) {
  const std::string scenario = argc > 1 ? argv[1] : "";
  const auto number = [&](int i) { return i + 2 < argc ? std::atof(argv[i + 2]) : 0; };
  if (scenario == "kernels") kernels(number(0), number(1));
  if (scenario == "threads")
    threads(static_cast<int>(number(0)), static_cast<int>(number(1)), static_cast<int>(number(2)));
  if (scenario == "awkward") awkward();
  if (scenario == "outlive") outlive_the_reader();
  if (scenario == "crash") {
    mark_once("before the crash");
    raise(SIGKILL);
  }
}
