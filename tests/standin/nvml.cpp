// A stand-in for libnvidia-ml.so.1. STANDIN holds its settings, such as "card=h100,gpus=2,counter=0,fail=0.05":
//
//   card        h100, a100, rtx3090 or k40m      gpus          how many
//   counter     0: no energy counter             instant       0: no power fields, as on an old driver
//   power       0: no power reading at all       smooth        1: the counter moves all the time, not in ticks
//   latency_us  time that each call takes        fail          share of reads that fail
//   lose_ms     energy lost per counter read     restart_at    seconds after init at which the counter restarts
//   lost_at     when the last GPU is lost        hang_at       when calls about the last GPU stop returning
//   init        the status that nvmlInit gives   events        the clock event bits
//   holder      a process that holds the last GPU
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <map>
#include <random>
#include <sstream>
#include <string>
#include <thread>

#include "sensors/nvml_api.hpp"
#include "true_power.hpp"

using namespace truewatt::nvml;  // NOLINT(google-build-using-namespace)

struct truewatt::nvml::DeviceTag {
  int index = 0;
  double lost_j = 0;
  std::mt19937 random;
};

namespace {

struct Card {
  const char* name;
  unsigned architecture;
  double period;
  double instant_window;  // 0 for a lag
  double lag;
  double mean_window;  // 0 if the plain reading is the instant one
};

struct Driver {
  Driver() {
    const char* given = std::getenv("STANDIN");
    std::istringstream list(given == nullptr ? "" : given);
    std::map<std::string, std::string> settings;
    for (std::string key, value; std::getline(list, key, '=') && std::getline(list, value, ',');) settings[key] = value;
    const auto set = [&](const char* key, double& value) {
      if (settings.contains(key)) value = std::stod(settings[key]);
    };
    for (auto [key, value] : {std::pair{"gpus", &gpus},
                              {"counter", &counter},
                              {"instant", &instant},
                              {"power", &power},
                              {"smooth", &smooth},
                              {"latency_us", &latency_us},
                              {"fail", &fail},
                              {"lose_ms", &lose_ms},
                              {"restart_at", &restart_at},
                              {"lost_at", &lost_at},
                              {"hang_at", &hang_at},
                              {"init", &init},
                              {"events", &events},
                              {"holder", &holder}}) {
      set(key, *value);
    }
    if (settings["card"] == "a100") card = {"NVIDIA A100-SXM4-40GB", kAmpere, 0.1012, 0, 0.0126, 0};
    if (settings["card"] == "rtx3090") card = {"NVIDIA GeForce RTX 3090", kAmpere, 0.1, 0.1, 0, 1.1};
    if (settings["card"] == "k40m") card = {"Tesla K40m", kKepler, 0.0154, 0, 0.0534, 0};
    for (std::size_t i = 0; i < devices.size(); ++i) devices[i] = {static_cast<int>(i), 0, std::mt19937(i)};
  }

  Card card{"NVIDIA H100 80GB HBM3", kHopper, 0.1, 0.025, 0, 1};
  double gpus = 1, counter = 1, instant = 1, power = 1, smooth = 0, latency_us = 0, fail = 0, lose_ms = 0;
  double restart_at = 1e9, lost_at = 1e9, hang_at = 1e9, init = 0, events = 0, holder = 0;
  double started = standin::now();
  standin::TruePower truth;
  std::array<DeviceTag, 16> devices;
};

Driver& driver() {
  static Driver instance;
  return instance;
}

/// True power up to `end`, weighted by a filter whose weights up to each time add up to `weight_until(time)`.
template <typename Weight>
double filtered(Handle gpu, double end, Weight weight_until) {
  double sum = standin::kIdleWatts * weight_until(end);
  double watts = standin::kIdleWatts;
  for (const standin::Step& step : driver().truth.steps()) {
    if (step.gpu != gpu->index || step.time >= end) continue;
    sum += (step.watts - watts) * (weight_until(end) - weight_until(step.time));
    watts = step.watts;
  }
  return sum;
}

double watts_now(Handle gpu) {
  const double time = standin::now();
  return filtered(gpu, time, [&](double t) { return t >= time ? 1.0 : 0.0; });
}

double last_tick(Handle gpu) {
  const double period = driver().card.period;
  const double phase = 0.013 * gpu->index;
  return std::floor((standin::now() - phase) / period) * period + phase;
}

unsigned milliwatts(Handle gpu, double window) {
  const double tick = last_tick(gpu);
  const double lag = driver().card.lag;
  const double watts = filtered(gpu, tick, [&](double t) {
    return window > 0 ? std::max(1 - (tick - t) / window, 0.0) : std::exp((t - tick) / lag);
  });
  auto bits = static_cast<std::uint64_t>(tick * 1000) * 0x9E3779B97F4A7C15ULL;
  bits = (bits ^ (bits >> 31U)) * 0xD6E8FEB86659FD93ULL;
  return static_cast<unsigned>(1000 * watts) + static_cast<unsigned>((bits >> 40U) % 601) - 300;  // flickers by 0.3 W
}

/// What every read goes through.
Status begin_read(Handle gpu) {
  const Driver& d = driver();
  if (d.latency_us > 0) std::this_thread::sleep_for(std::chrono::duration<double, std::micro>(d.latency_us));
  const double age = standin::now() - d.started;
  const bool is_last = gpu->index + 1 == static_cast<int>(d.gpus);
  if (is_last && age > d.hang_at) std::this_thread::sleep_for(std::chrono::hours(1));
  if (is_last && age > d.lost_at) return kGpuIsLost;
  return d.fail > 0 && std::uniform_real_distribution()(gpu->random) < d.fail ? 999 : kSuccess;
}

template <typename Value, typename Given>
Status give(Handle gpu, Value* out, Given value) {
  *out = static_cast<Value>(value);
  return begin_read(gpu);
}

Status give_text(char* out, unsigned size, const std::string& text) {
  std::snprintf(out, size, "%s", text.c_str());
  return kSuccess;
}

bool is_busy(Handle gpu) { return watts_now(gpu) > standin::kIdleWatts + 1; }

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these are NVIDIA's names
extern "C" {
Status nvmlInit_v2() { return static_cast<Status>(driver().init); }
Status nvmlInitWithFlags(unsigned) { return nvmlInit_v2(); }  // for Zeus, in the benchmark
Status nvmlShutdown() { return kSuccess; }
Status nvmlSystemGetDriverVersion(char* out, unsigned size) { return give_text(out, size, "550.54.15"); }
Status nvmlDeviceGetCount_v2(unsigned* count) {
  *count = static_cast<unsigned>(driver().gpus);
  return kSuccess;
}
Status nvmlDeviceGetHandleByIndex_v2(unsigned index, Handle* gpu) {
  *gpu = &driver().devices.at(index);
  return kSuccess;
}
Status nvmlDeviceGetName(Handle, char* out, unsigned size) { return give_text(out, size, driver().card.name); }
Status nvmlDeviceGetUUID(Handle gpu, char* out, unsigned size) {
  std::snprintf(out, size, "GPU-%02x000000-0000-0000-0000-000000000000", 0xa0 + gpu->index);
  return kSuccess;
}
Status nvmlDeviceGetPciInfo_v3(Handle gpu, PciInfo* pci) {
  pci->bus = 0x10 + static_cast<unsigned>(gpu->index);
  return kSuccess;
}
Status nvmlDeviceGetArchitecture(Handle, unsigned* out) {
  *out = driver().card.architecture;
  return kSuccess;
}

Status nvmlDeviceGetPowerUsage(Handle gpu, unsigned* out) {
  const Card& card = driver().card;
  if (driver().power == 0) return kNotSupported;
  const Status status = begin_read(gpu);
  *out = milliwatts(gpu, card.mean_window > 0 ? card.mean_window : card.instant_window);
  return status;
}

Status nvmlDeviceGetFieldValues(Handle gpu, int count, FieldValue* fields) {
  const Card& card = driver().card;
  const Status status = begin_read(gpu);
  for (FieldValue& field : std::span(fields, static_cast<std::size_t>(count))) {
    const bool is_instant = field.field == kFieldPowerInstant;
    const bool exists = driver().power != 0 && driver().instant != 0 &&
                        (is_instant || (field.field == kFieldPowerAverage && card.mean_window > 0));
    field.status = exists ? status : kNotSupported;
    field.type = kUnsigned;
    field.value.u32 =
        field.status == kSuccess ? milliwatts(gpu, is_instant ? card.instant_window : card.mean_window) : 0;
  }
  return kSuccess;
}

Status nvmlDeviceGetTotalEnergyConsumption(Handle gpu, unsigned long long* out) {
  const Driver& d = driver();
  if (d.counter == 0 || d.card.architecture < kVolta) return kNotSupported;
  const Status status = begin_read(gpu);
  const double tick = d.smooth != 0 ? standin::now() : last_tick(gpu);
  const double since = d.started + (tick > d.started + d.restart_at ? d.restart_at : -5000);
  // A loss shows with the next update, like any other change of the counter.
  thread_local std::map<int, std::pair<double, double>> shown;  // per GPU: a tick, and the loss as of then
  if (shown[gpu->index].first != tick) shown[gpu->index] = {tick, gpu->lost_j};
  const double joules =
      filtered(gpu, tick, [&](double t) { return std::max(t - since, 0.0); }) - shown[gpu->index].second;
  gpu->lost_j += d.lose_ms * 1e-3 * watts_now(gpu);
  *out = static_cast<unsigned long long>(std::max(joules, 0.0) * 1000);
  return status;
}

Status nvmlDeviceGetTemperature(Handle gpu, unsigned, unsigned* out) { return give(gpu, out, is_busy(gpu) ? 61 : 38); }
Status nvmlDeviceGetClockInfo(Handle gpu, unsigned clock, unsigned* out) {
  return give(gpu, out, clock == kClockSm ? 1980 : 2619);
}
Status nvmlDeviceGetUtilizationRates(Handle gpu, Utilization* out) {
  return give(gpu, &out->gpu, is_busy(gpu) ? 100 : 0);
}
Status nvmlDeviceGetMemoryInfo(Handle gpu, Memory* out) {
  return give(gpu, &out->used, is_busy(gpu) ? 4096ULL << 20U : 0);
}
Status nvmlDeviceGetPerformanceState(Handle gpu, unsigned* out) { return give(gpu, out, 0); }
// Only the older of the two names, so that the fallback to it is exercised.
Status nvmlDeviceGetCurrentClocksThrottleReasons(Handle gpu, unsigned long long* out) {
  return give(gpu, out, driver().events);
}
Status nvmlDeviceGetEnforcedPowerLimit(Handle gpu, unsigned* out) { return give(gpu, out, 650000); }
Status nvmlDeviceGetPowerManagementDefaultLimit(Handle gpu, unsigned* out) { return give(gpu, out, 700000); }
Status nvmlDeviceGetPowerManagementLimitConstraints(Handle gpu, unsigned* least, unsigned* most) {
  *least = 200000;
  return give(gpu, most, 700000);
}
Status nvmlDeviceGetComputeRunningProcesses_v3(Handle gpu, unsigned* count, ProcessInfo* out) {
  const unsigned room = *count;
  const bool is_held = driver().holder > 0 && gpu->index + 1 == static_cast<int>(driver().gpus);
  *count = is_held || is_busy(gpu) ? 1 : 0;
  if (*count > room) return kInsufficientSize;
  if (*count > 0) *out = {is_held ? static_cast<unsigned>(driver().holder) : 1};
  return kSuccess;
}
}
// NOLINTEND(readability-identifier-naming)
