#include "sensors/host/rapl_perf.hpp"

#include <fmt/format.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <set>

#include "core/base/text.hpp"
#include "core/sensor/presets.hpp"

namespace truewatt {
namespace {

/// From a list such as "0,56" or "0-1".
std::vector<int> cpus_in(const std::string& list) {
  constexpr int kMostCpus = 1 << 14;
  std::vector<int> cpus;
  for (const std::string& range : split(list, ',')) {
    const auto ends = split(range, '-');
    const auto last = static_cast<int>(std::min<double>(parse_number(ends.back()).value_or(-1), kMostCpus));
    for (auto cpu = static_cast<int>(parse_number(ends.front()).value_or(0)); cpu <= last; ++cpu) cpus.push_back(cpu);
  }
  return cpus;
}

int add_perf_counter(const std::filesystem::path& unit, const std::string& event, int cpu, Device device,
                     FileSource& rapl) {
  const std::string terms = text_in(unit / "events" / event);
  const auto scale = parse_number(text_in(unit / "events" / (event + ".scale")));
  if (!terms.starts_with("event=") || !scale) return ENOENT;
  perf_event_attr wanted{};
  wanted.type = static_cast<std::uint32_t>(PolledFile(unit / "type").number().value_or(0));
  wanted.size = sizeof wanted;
  wanted.config = std::strtoull(terms.substr(terms.find('=') + 1).c_str(), nullptr, 0);
  const auto opened = static_cast<int>(::syscall(SYS_perf_event_open, &wanted, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC));
  if (opened < 0) return errno;
  if (device.kind == DeviceKind::kCpu) device.name = cpu_model();
  device.identity = local_identity(device.id);
  device.driver = "perf";
  device.topology.rapl_zone = event;
  rapl.devices.push_back(std::move(device));
  // In its own ticks of 2^-32 J, the count would pass 63 bits within months.
  const auto read = [counter = std::make_shared<Descriptor>(opened),
                     micro = *scale * 1e6]() -> std::optional<std::int64_t> {
    std::uint64_t ticks = 0;
    if (::read(counter->get(), &ticks, sizeof ticks) != sizeof ticks) return std::nullopt;
    return static_cast<std::int64_t>(static_cast<double>(ticks) * micro);
  };
  rapl.add(Quantity::kEnergy, "RAPL through perf", 1e-6, read, require_preset("rapl").prior_for(Quantity::kEnergy));
  return 0;
}

}  // namespace

bool counts_whole_packages() {
  const std::string about = text_in(host_path("proc/cpuinfo"));
  return contains(about, "AuthenticAMD") || contains(about, "HygonGenuine");
}

int add_perf_counters(FileSource& rapl) {
  const std::filesystem::path unit = host_path("sys/bus/event_source/devices/power");
  std::vector<int> cpus = cpus_in(text_in(unit / "cpumask"));
  std::set<std::string> packages;
  if (counts_whole_packages()) {
    std::erase_if(cpus, [&](int cpu) {
      const std::string package =
          text_in(host_path(fmt::format("sys/devices/system/cpu/cpu{}/topology/physical_package_id", cpu)));
      return !package.empty() && !packages.insert(package).second;
    });
  }
  if (cpus.empty()) return ENOENT;
  for (std::size_t i = 0; i < cpus.size(); ++i) {
    if (const int error =
            add_perf_counter(unit, "energy-pkg", cpus[i], {fmt::format("cpu{}", i), DeviceKind::kCpu}, rapl)) {
      rapl = {};  // some of the packages would pass for all
      return error;
    }
    add_perf_counter(unit, "energy-ram", cpus[i], {fmt::format("dram{}", i), DeviceKind::kMemory}, rapl);
  }
  add_perf_counter(unit, "energy-psys", cpus.front(), {"psys", DeviceKind::kNode}, rapl);
  return 0;
}

}  // namespace truewatt
