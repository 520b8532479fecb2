#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <cstring>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "sensors/common/device_clock.hpp"
#include "sensors/common/file_source.hpp"
#include "sensors/kinds.hpp"

namespace truewatt {
namespace {

struct MeterLine {
  Quantity quantity = Quantity::kPower;
  double value = 0;
  double stamp_s = 0;
};

/// "231.4", "231.4 W" or "0.25 kWh", after an optional time in seconds since 1970.
std::optional<MeterLine> parse_meter_line(std::string_view text) {
  constexpr double kYear2001 = 1e9;
  MeterLine line;
  auto number = leading_number(text);
  if (number && number->number > kYear2001 && number->number < 10 * kYear2001) {
    if (const auto second = leading_number(number->rest.substr(number->rest.find_first_of(",;") == 0 ? 1 : 0))) {
      line.stamp_s = number->number;
      number = second;
    }
  }
  if (!number) return std::nullopt;
  const auto watts = number->rest.empty() ? 1 : watts_per(number->rest);
  const auto joules = joules_per(number->rest);
  line.quantity = watts ? Quantity::kPower : Quantity::kEnergy;
  line.value = number->number * watts.value_or(joules.value_or(0));
  return (watts || joules) && std::abs(line.value) < 1e15 ? std::optional(line) : std::nullopt;
}

class ExternalMeter final : public FileSource {
 public:
  ExternalMeter() = default;
  ExternalMeter(const ExternalMeter&) = delete;
  ExternalMeter& operator=(const ExternalMeter&) = delete;
  ~ExternalMeter() override {
    if (process_ <= 0) return;
    ::kill(-process_, SIGTERM);
    for (int waits = 0; waits < 20 && ::waitpid(process_, nullptr, WNOHANG) == 0; ++waits) ::poll(nullptr, 0, 5);
  }

  /// Its first reading tells what it measures. The line is not stored, as it may hold a password.
  void start(const std::string& id, const std::string& line) {
    constexpr int kMostWaits = 1000;
    shortest_wait_s = longest_wait_s = 0.01;
    timeout_s = 1.2;
    std::error_code ignored;
    if (std::filesystem::is_fifo(line, ignored) || std::filesystem::is_character_file(line, ignored)) {
      input_ = Descriptor(::open(line.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY));
    } else {
      launch(line);
    }
    if (input_.get() < 0)
      throw Error(fmt::format("cannot open the --meter: {}", std::strerror(errno)), "check its permissions");
    for (int waits = 0; waits < kMostWaits && !(has_ended_ && process_ > 0); ++waits, ::poll(nullptr, 0, 10)) {
      for (const std::string& text : new_lines()) {
        const auto first = parse_meter_line(text);
        last_line_ = text;
        if (!first) continue;
        devices.push_back({id, DeviceKind::kNode, "external meter", "", {}, "meter"});
        devices.back().topology.is_own_feed = true;
        declare(first->quantity, "meter", 1e-3);
        return;
      }
    }
    throw Error(fmt::format("the --meter {} a reading{}",
                            has_ended_ && process_ > 0 ? "ended without" : "let 10 s pass without",
                            last_line_.empty() ? "" : "; it printed " + quote(last_line_)),
                "make it print and flush a line such as '231.4' or '231.4 W' for each reading");
  }

  void read(PollClass /*poll_class*/, std::vector<RawSample>& samples) override {
    for (const std::string& text : new_lines()) {
      const auto line = parse_meter_line(text);
      if (line && line->quantity == channels.front().quantity) {
        clock_.add(0, std::llround(line->value * 1000), line->stamp_s * 1e9, samples);
      } else {
        samples.push_back({0});
      }
    }
  }

 private:
  /// In a process group of its own, so that Ctrl-C leaves it to cover the end of the command.
  void launch(std::string line) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) return;
    input_ = Descriptor(ends[0]);
    const Descriptor output(ends[1]);
    ::fcntl(input_.get(), F_SETFL, O_NONBLOCK);
    posix_spawn_file_actions_t files;
    ::posix_spawn_file_actions_init(&files);
    ::posix_spawn_file_actions_adddup2(&files, output.get(), STDOUT_FILENO);
    ::posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawnattr_t attributes;
    ::posix_spawnattr_init(&attributes);
    sigset_t signals;
    sigemptyset(&signals);
    ::posix_spawnattr_setsigmask(&attributes, &signals);
    sigaddset(&signals, SIGPIPE);
    ::posix_spawnattr_setsigdefault(&attributes, &signals);
    ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
    std::string shell = "/bin/sh";
    std::string flag = "-c";
    const std::array<char*, 4> argv{shell.data(), flag.data(), line.data(), nullptr};
    if (::posix_spawn(&process_, shell.c_str(), &files, &attributes, argv.data(), environ) != 0) process_ = 0;
    ::posix_spawn_file_actions_destroy(&files);
    ::posix_spawnattr_destroy(&attributes);
  }

  std::vector<std::string> new_lines() {
    std::array<char, 4096> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init): filled by read
    const ssize_t size = ::read(input_.get(), buffer.data(), buffer.size());
    has_ended_ = size == 0;
    std::vector<std::string> lines;
    for (ssize_t i = 0; i < size; ++i) {
      if (buffer[i] != '\n' && buffer[i] != '\r') {
        if (unfinished_.size() < buffer.size()) unfinished_ += buffer[i];
      } else if (!unfinished_.empty()) {
        lines.push_back(std::exchange(unfinished_, ""));
      }
    }
    return lines;
  }

  Descriptor input_;
  pid_t process_ = 0;
  bool has_ended_ = false;
  std::string unfinished_;
  std::string last_line_;
  DeviceClock clock_{10};
};

}  // namespace

void discover_meter(Discovery& discovery, const SensorOptions& options) {
  for (std::size_t i = 0; i < options.meters.size(); ++i) {
    const auto meter = std::make_shared<ExternalMeter>();
    meter->start(options.meters.size() == 1 ? "meter" : fmt::format("meter{}", i), options.meters[i]);
    discovery.sources.push_back(meter);
  }
}

}  // namespace truewatt
