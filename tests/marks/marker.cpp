// Usage: marker SCENARIO [NUMBERS...]
// A program that marks regions in the way that a test asks for.
#include <sys/wait.h>

#include <csignal>
#include <cstdio>
#include <string>
#include <thread>
#include <vector>

#include "kernels.hpp"
#include "truewatt/truewatt.hpp"

namespace {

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
  if (scenario == "kernels") kernels(number(0), number(1), truewatt_begin, truewatt_end);
  if (scenario == "synced") kernels(number(0), 0, truewatt_begin_synced, truewatt_end_synced);
  if (scenario == "threads")
    threads(static_cast<int>(number(0)), static_cast<int>(number(1)), static_cast<int>(number(2)));
  if (scenario == "awkward") awkward();
  if (scenario == "outlive") outlive_the_reader();
  if (scenario == "crash") {
    mark_once("before the crash");
    raise(SIGKILL);
  }
}
