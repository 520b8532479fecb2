#include "platform/process_cpu.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "platform/host.hpp"

namespace truewatt {
namespace {

double seconds_on(clockid_t clock) {
  timespec time{};
  return ::clock_gettime(clock, &time) == 0
             ? static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9
             : 0;
}

double seconds_of_reaped_children(pid_t process) {
  constexpr std::size_t kChildUserField = 13;  // counted from the field after the name, which may hold spaces
  const std::string stat = read_small_file(fmt::format("/proc/{}/stat", process)).value_or("");
  const auto fields = split(trim(std::string_view(stat).substr(stat.rfind(')') + 1)), ' ');
  if (fields.size() < kChildUserField + 2) return 0;
  const double ticks =
      parse_number(fields[kChildUserField]).value_or(0) + parse_number(fields[kChildUserField + 1]).value_or(0);
  return ticks / static_cast<double>(::sysconf(_SC_CLK_TCK));
}

}  // namespace

double ProcessTreeCpu::walk(pid_t process) {
  clockid_t clock{};
  if (::clock_getcpuclockid(process, &clock) != 0) return 0;
  clocks_.push_back(clock);
  const double own = seconds_on(clock);
  own_seconds_ += own;
  double total = own + seconds_of_reaped_children(process);
  std::error_code gone;
  for (std::filesystem::directory_iterator task(fmt::format("/proc/{}/task", process), gone), end; !gone && task != end;
       task.increment(gone)) {
    for (const std::string& child : split(read_small_file(task->path() / "children").value_or(""), ' ')) {
      if (const auto number = parse_number(child)) total += walk(static_cast<pid_t>(*number));
    }
  }
  return total;
}

double ProcessTreeCpu::seconds() {
  // If none of the known processes has run, none can have started or waited for another.
  double own = 0;
  for (const clockid_t clock : clocks_) own += seconds_on(clock);
  if (own == own_seconds_) return seconds_;
  clocks_.clear();
  own_seconds_ = 0;
  seconds_ = std::max(seconds_, walk(root_));
  return seconds_;
}

}  // namespace truewatt
