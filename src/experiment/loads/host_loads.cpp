// Loads that run on the CPU: threads of our own, or the user's command.
#include <fcntl.h>
#include <fmt/format.h>
#include <sched.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <thread>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "experiment/loads/load.hpp"
#include "platform/clock.hpp"
#include "sensors/source.hpp"

namespace truewatt {
namespace {

void spin_until(std::int64_t deadline_ns) {
  std::array<float, 64> values{};
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = 0.01F * static_cast<float>(i);
  while (now_ns() < deadline_ns) {
    for (int round = 0; round < 200; ++round) {
      for (float& value : values) value = value * value - 1.9F;
    }
    asm volatile("" : : "r"(values.data()) : "memory");  // keeps the work from being optimised away
  }
}

class CpuLoad final : public Load {
 public:
  Burst work(double seconds) override {
    cpu_set_t allowed;
    // One core is left to the sampler.
    const int cores = ::sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) - 1 : 1;
    const std::int64_t start = now_ns();
    const std::int64_t deadline = start + static_cast<std::int64_t>(seconds * 1e9);
    {
      std::vector<std::jthread> helpers;
      for (int i = 1; i < cores; ++i) helpers.emplace_back(spin_until, deadline);
      spin_until(deadline);
    }
    return {start, deadline};
  }
};

class CommandLoad final : public Load {
 public:
  explicit CommandLoad(std::vector<std::string> command) : command_(std::move(command)) {}

  Burst work(double seconds) override {
    std::vector<char*> argv;
    for (std::string& word : command_) argv.push_back(word.data());
    argv.push_back(nullptr);
    std::string length = fmt::format("TRUEWATT_LOAD_SECONDS={:.4f}", seconds);
    std::vector<char*> environment{length.data()};
    for (char** entry = environ; *entry != nullptr; ++entry) {
      if (!std::string_view(*entry).starts_with("TRUEWATT_LOAD_SECONDS=")) environment.push_back(*entry);
    }
    environment.push_back(nullptr);

    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    ::posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t process = 0;
    const int error = ::posix_spawnp(&process, argv.front(), &actions, nullptr, argv.data(), environment.data());
    const std::int64_t start = now_ns();
    ::posix_spawn_file_actions_destroy(&actions);
    if (error != 0)
      throw Error(fmt::format("cannot run {}: {}", quote(command_.front()), std::strerror(error)),
                  "check its name and PATH");
    int status = 0;
    if (::waitpid(process, &status, 0) != process || status != 0) {
      throw Error(fmt::format("the load {} failed with status {}", quote(command_.front()),
                              WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status)),
                  "it must work briefly and exit with 0, each time that it is run");
    }
    return {start, now_ns()};
  }

 private:
  std::vector<std::string> command_;
};

}  // namespace

std::unique_ptr<Load> make_cpu_load() { return std::make_unique<CpuLoad>(); }
std::unique_ptr<Load> make_command_load(std::vector<std::string> command) {
  return std::make_unique<CommandLoad>(std::move(command));
}

}  // namespace truewatt
