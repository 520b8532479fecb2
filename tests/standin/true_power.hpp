#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <span>

// The stand-ins share no code with the product, so that a mistake in one cannot hide the same in the other.
namespace standin {

constexpr double kIdleWatts = 72;

inline double now() {
  timespec time{};
  clock_gettime(CLOCK_BOOTTIME, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

struct Step {
  double time;
  double gpu;
  double watts;
};

/// The true power of the stand-in GPUs, in the file that STANDIN_POWER names: a count, then the steps in time order.
/// Any one process at a time may add steps.
class TruePower {
 public:
  TruePower() {
    const char* path = std::getenv("STANDIN_POWER");
    const int file = path == nullptr ? -1 : open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0644);
    if (file >= 0 && ftruncate(file, sizeof(Shared)) != 0) std::abort();
    void* memory =
        mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
    if (memory == MAP_FAILED) std::abort();
    if (file >= 0) close(file);
    shared_ = static_cast<Shared*>(memory);
  }

  void add(Step step) {
    const std::uint64_t count = shared_->count.load();
    if (count == kMostSteps) std::abort();
    shared_->steps[count] = step;
    shared_->count.store(count + 1);
  }

  [[nodiscard]] std::span<const Step> steps() const { return {shared_->steps, shared_->count.load()}; }

 private:
  static constexpr std::size_t kMostSteps = 100000;
  struct Shared {
    std::atomic<std::uint64_t> count;
    Step steps[kMostSteps];
  };
  Shared* shared_;
};

}  // namespace standin
