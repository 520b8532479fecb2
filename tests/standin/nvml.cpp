// A stand-in for libnvidia-ml.so.1. STANDIN holds its settings, such as "card=h100,gpus=2,counter=0,fail=0.05":
//
//   card        see `Driver`                     gpus          how many
//   counter     0: no energy counter             instant       0: no power fields, as on an old driver
//   power       0: no power reading at all       smooth        1: the counter moves all the time, not in ticks
//   latency_us  time that each call takes        fail          share of reads that fail
//   lose_ms     energy lost per counter read     restart_at    seconds after init at which the counter restarts
//   lost_at     when the last GPU is lost        hang_at       when calls about the last GPU stop returning
//   init        the status that nvmlInit gives   events        the clock event bits
//   holder      a process that holds the last GPU; "second" is another, which does a quarter of the work
//   mig         instances on each GPU            refuse        from this GPU on, settings are refused
//   activation  the status of the reset with which a change of MIG mode takes effect; see mig.cpp
//   old         1: no clock locks, as before Volta    serial: ends the UUIDs
//   ring        0: no ring of samples            slow_ms       time that the counter and the process list take
//   geforce_570 1: power is published only every 500 ms, as by driver 570 on such a card
//   first_slot  of the host's GPUs, the first that a container has      mixed   1: the first GPU is of a slower kind
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <map>
#include <random>
#include <sstream>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "mig.hpp"
#include "replay.hpp"
#include "sensors/gpu/nvml_api.hpp"
#include "settings.hpp"
#include "tenants.hpp"
#include "true_power.hpp"

using namespace truewatt::nvml;  // NOLINT(google-build-using-namespace)

struct truewatt::nvml::DeviceTag {
  int index = 0;
  double lost_j = 0;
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
                              {"holder", &scoped},
                              {"second", &second},
                              {"mig", &mig},
                              {"activation", &activation},
                              {"serial", &serial},
                              {"refuse", &refuse},
                              {"old", &old},
                              {"ring", &ring},
                              {"slow_ms", &slow_ms},
                              {"geforce_570", &geforce_570},
                              {"first_slot", &first_slot},
                              {"mixed", &mixed}}) {
      set(key, *value);
    }
    if (settings["card"] == "a100") card = {"NVIDIA A100-SXM4-40GB", kAmpere, 0.1012, 0, 0.0126, 0};
    if (settings["card"] == "rtx3090") card = {"NVIDIA GeForce RTX 3090", kAmpere, 0.1, 0.1, 0, 1.1};
    if (settings["card"] == "gh200") card = {"NVIDIA GH200 480GB", kHopper, 0.1, 0.02, 0, 1};
    if (settings["card"] == "gb200") card = {"NVIDIA GB200", kBlackwell, 0.1, 0.025, 0, 1};
    if (geforce_570 != 0) card = {"NVIDIA GeForce RTX 4090", kAda, 0.5, 0.1, 0, 1};
    per_module = settings["card"] == "gh200" ? 1 : settings["card"] == "gb200" ? 2 : 0;
    if (settings["card"] == "k40m") card = {"Tesla K40m", kKepler, 0.0154, 0, 0.0534, 0};
    for (std::size_t i = 0; i < devices.size(); ++i) devices[i] = {static_cast<int>(i)};
  }

  Card card{"NVIDIA H100 80GB HBM3", kHopper, 0.1, 0.025, 0, 1};
  double gpus = 1, counter = 1, instant = 1, power = 1, smooth = 0, latency_us = 0, fail = 0, lose_ms = 0;
  double restart_at = 1e9, lost_at = 1e9, hang_at = 1e9, init = 0, events = 0, scoped = 0;
  double second = 0, mig = 0, serial = 0, refuse = 99, old = 0;
  double ring = 1, slow_ms = 0, geforce_570 = 0, first_slot = 0, mixed = 0;
  double activation = 0;
  int per_module = 0;  // GPUs
  standin::Settings settings_in_force;
  double started = standin::now();
  standin::TruePower truth;
  standin::Replay replay;
  std::array<DeviceTag, standin::kMostGpus*(1 + standin::kMigDevicesPerGpu)> devices;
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

unsigned milliwatts(Handle gpu, double window, double tick) {
  const double lag = driver().card.lag;
  const double watts = filtered(gpu, tick, [&](double t) {
    return window > 0 ? std::max(1 - (tick - t) / window, 0.0) : std::exp((t - tick) / lag);
  });
  auto bits = static_cast<std::uint64_t>(tick * 1000) * 0x9E3779B97F4A7C15ULL;
  bits = (bits ^ (bits >> 31U)) * 0xD6E8FEB86659FD93ULL;
  return static_cast<unsigned>(1000 * watts) + static_cast<unsigned>((bits >> 40U) % 601) - 300;  // flickers by 0.3 W
}

constexpr double kGraceWatts = 150;

unsigned milliwatts_in(unsigned scope, Handle gpu, double window, double tick) {
  if (scope != kScopeModule) return milliwatts(gpu, window, tick) / (scope == kScopeMemory ? 5 : 1);
  const int each = driver().per_module;
  auto sum = static_cast<unsigned>(1000 * kGraceWatts);
  for (int i = 0; i < each; ++i) sum += milliwatts(&driver().devices.at(gpu->index / each * each + i), window, tick);
  return sum;
}

void take_long() { std::this_thread::sleep_for(std::chrono::duration<double, std::milli>(driver().slow_ms)); }

Status replayed(const char* column, unsigned* out) {
  const auto readings = driver().replay.until(column, standin::now());
  if (!readings.empty()) *out = readings.back().value;
  return readings.empty() ? kNotSupported : kSuccess;
}

/// What every read goes through.
Status begin_read(Handle gpu) {
  const Driver& d = driver();
  if (d.latency_us > 0) std::this_thread::sleep_for(std::chrono::duration<double, std::micro>(d.latency_us));
  const double age = standin::now() - d.started;
  const bool is_last = gpu->index + 1 == static_cast<int>(d.gpus);
  if (is_last && age > d.hang_at) std::this_thread::sleep_for(std::chrono::hours(1));
  if (is_last && age > d.lost_at) return kGpuIsLost;
  thread_local std::mt19937 random(1);
  return d.fail > 0 && std::uniform_real_distribution()(random) < d.fail ? 999 : kSuccess;
}

template <typename Value, typename Given>
Status give(Handle gpu, Value* out, const Given& value) {
  *out = static_cast<Value>(value);
  return begin_read(gpu);
}

Status give_text(char* out, unsigned size, const std::string& text) {
  std::snprintf(out, size, "%s", text.c_str());
  return kSuccess;
}

standin::GpuSettings& of(Handle gpu) { return driver().settings_in_force.of(gpu->index); }

Status change(Handle gpu, std::atomic<unsigned>& setting, unsigned value) {
  if (gpu->index >= driver().refuse) return kNoPermission;
  setting = value;
  return kSuccess;
}

Status lock(Handle gpu, std::atomic<unsigned>& setting, unsigned mhz) {
  return driver().old != 0 ? kNotSupported : change(gpu, setting, mhz);
}

Status give_list(std::initializer_list<unsigned> values, unsigned* count, unsigned* out) {
  if (std::exchange(*count, values.size()) < values.size()) return kInsufficientSize;
  std::ranges::copy(values, out);
  return kSuccess;
}

std::vector<ProcessInfo> holders_of(Handle gpu) {
  constexpr unsigned kOfAnotherNamespace = 4'200'000;
  const Driver& d = driver();
  if (const auto tenants = standin::tenants(); !tenants.empty() && gpu->index == 0) {
    std::vector<ProcessInfo> present;
    for (const standin::Tenant& one : tenants) {
      if (one.start <= standin::now() && standin::now() < one.end) present.push_back({one.process, 1U << 30U, ~0U});
    }
    return present;
  }
  if (d.scoped == 0 || gpu->index + 1 != static_cast<int>(d.gpus))
    return std::vector<ProcessInfo>(watts_now(gpu) > standin::kIdleWatts + 1 ? 1 : 0,
                                    {kOfAnotherNamespace, 1U << 30U, ~0U});
  std::vector<ProcessInfo> holders{{static_cast<unsigned>(d.scoped), 3U << 30U, d.mig > 0 ? 1U : ~0U}};
  if (d.second > 0) holders.push_back({static_cast<unsigned>(d.second), 1U << 30U, d.mig > 0 ? 2U : ~0U});
  return holders;
}

bool is_busy(Handle gpu) { return watts_now(gpu) > standin::kIdleWatts + 1; }

}  // namespace

int standin::index_of(Handle handle) { return handle->index; }
Handle standin::handle_at(int index) { return &driver().devices.at(index); }
void standin::lose_settings(int gpu) { of(handle_at(gpu)).limit_mw = 700'000; }
standin::MigAbility standin::mig_ability(int gpu) {
  const Driver& d = driver();
  const bool exists = d.card.architecture >= kAmpere && std::string(d.card.name).find("GeForce") == std::string::npos;
  return {exists, gpu < d.refuse, d.card.architecture < kHopper, static_cast<int>(d.activation),
          static_cast<int>(d.mig)};
}

// NOLINTBEGIN(readability-identifier-naming): these are NVIDIA's names
extern "C" {
Status nvmlInit_v2() {
  if (driver().init == 0) standin::count_client(1);
  return static_cast<Status>(driver().init);
}
Status nvmlInitWithFlags(unsigned) { return nvmlInit_v2(); }  // for Zeus, in the benchmark
Status nvmlShutdown() {
  standin::count_client(-1);
  return kSuccess;
}
Status nvmlSystemGetDriverVersion(char* out, unsigned size) {
  if (driver().replay.is_on()) return give_text(out, size, driver().replay.driver);
  return give_text(out, size, driver().geforce_570 != 0 ? "570.86.15" : "550.54.15");
}
Status nvmlDeviceGetCount_v2(unsigned* count) {
  *count = static_cast<unsigned>(driver().gpus);
  return kSuccess;
}
Status nvmlDeviceGetHandleByIndex_v2(unsigned index, Handle* gpu) {
  *gpu = &driver().devices.at(index);
  return kSuccess;
}
Status nvmlDeviceGetName(Handle gpu, char* out, unsigned size) {
  if (driver().replay.is_on()) return give_text(out, size, driver().replay.name);
  if (gpu->index >= standin::kMostGpus)
    return give_text(out, size, driver().card.name + (" MIG " + standin::mig_profile_name(gpu->index)));
  return give_text(out, size, driver().mixed != 0 && gpu->index == 0 ? "NVIDIA H100 PCIe" : driver().card.name);
}
Status nvmlDeviceGetSerial(Handle gpu, char* out, unsigned size) {
  return give_text(out, size, std::to_string(1650000000000 + gpu->index / std::max(driver().per_module, 1)));
}
Status nvmlDeviceGetUUID(Handle gpu, char* out, unsigned size) {
  const bool is_whole = gpu->index < standin::kMostGpus;
  const unsigned number = is_whole ? 0xa0 + gpu->index : standin::mig_serial(gpu->index);
  std::snprintf(out, size, "%s-%02x%06x-0000-0000-0000-%012d", is_whole ? "GPU" : "MIG", number & 0xffU, number >> 8U,
                static_cast<int>(driver().serial));
  return kSuccess;
}
Status nvmlDeviceGetPciInfo_v3(Handle gpu, PciInfo* pci) {
  pci->bus = 0x10 + static_cast<unsigned>(gpu->index + driver().first_slot);
  return kSuccess;
}
Status nvmlDeviceGetArchitecture(Handle, unsigned* out) {
  *out = driver().card.architecture;
  return kSuccess;
}

Status nvmlDeviceGetPowerUsage(Handle gpu, unsigned* out) {
  const Card& card = driver().card;
  if (driver().replay.is_on()) return replayed("power.draw", out);
  if (driver().power == 0) return kNotSupported;
  const Status status = begin_read(gpu);
  *out = milliwatts(gpu, card.mean_window > 0 ? card.mean_window : card.instant_window, last_tick(gpu));
  return status;
}

Status nvmlDeviceGetFieldValues(Handle gpu, int count, FieldValue* fields) {
  const Card& card = driver().card;
  const Status status = begin_read(gpu);
  for (FieldValue& field : std::span(fields, static_cast<std::size_t>(count))) {
    const bool is_instant = field.field == kFieldPowerInstant;
    const bool exists = driver().power != 0 && driver().instant != 0 &&
                        (is_instant || (field.field == kFieldPowerAverage && card.mean_window > 0));
    field.status = exists && (field.scope == 0 || driver().per_module > 0) ? status : kNotSupported;
    field.type = kUnsigned;
    field.value.u32 =
        field.status == kSuccess
            ? milliwatts_in(field.scope, gpu, is_instant ? card.instant_window : card.mean_window, last_tick(gpu))
            : 0;
    if (driver().replay.is_on() && field.scope == 0)
      field.status = replayed(is_instant ? "power.draw.instant" : "power.draw.average", &field.value.u32);
    if (field.field == kFieldMemoryTemperature)
      field = {.field = field.field, .type = kUnsigned, .status = status, .value = {.u32 = 55}};
  }
  return kSuccess;
}

Status nvmlDeviceGetTotalEnergyConsumption(Handle gpu, unsigned long long* out) {
  const Driver& d = driver();
  if (d.counter == 0 || d.card.architecture < kVolta) return kNotSupported;
  const Status status = begin_read(gpu);
  take_long();
  const double tick = d.smooth != 0 ? standin::now() : last_tick(gpu);
  const double since = d.started + (tick > d.started + d.restart_at ? d.restart_at : -5000);
  // A loss shows with the next update, like any other change of the counter.
  thread_local std::map<int, std::pair<double, double>> shown;  // per GPU: a tick, and the loss as of then
  if (shown[gpu->index].first != tick) shown[gpu->index] = {tick, gpu->lost_j};
  const double joules =
      filtered(gpu, tick, [&](double t) { return std::max(t - since, 0.0); }) - shown[gpu->index].second;
  gpu->lost_j += d.lose_ms * 1e-3 * watts_now(gpu);
  *out = static_cast<unsigned long long>(
      std::max(joules + (d.per_module == 1 ? kGraceWatts * (tick - since) : 0), 0.0) * 1000);
  return status;
}

// As nvidia-smi -q -d POWER shows it: room for 120, of which 119 are filled, 20.1 ms apart, on the wall clock.
Status nvmlDeviceGetSamples(Handle gpu, unsigned type, unsigned long long seen_us, unsigned* value_type,
                            unsigned* count, RingSample* out) {
  constexpr double kApart = 0.0201;
  const Driver& d = driver();
  if (d.ring == 0 || d.power == 0 || (type != kRingOfGpu && (type != kRingOfModule || d.per_module == 0)))
    return kNotSupported;
  *value_type = kUnsigned;
  const unsigned room = std::exchange(*count, out == nullptr ? 120 : 0);
  if (out == nullptr) return kSuccess;
  if (const Status status = begin_read(gpu); status != kSuccess) return status;
  const double wall = std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
  const double now = standin::now();
  const auto add = [&](double tick, const auto& value_of) {
    const auto time_us = static_cast<unsigned long long>(1e6 * (wall - now + tick));
    if (time_us > seen_us + 1000 && *count < room) out[(*count)++] = {time_us, {value_of()}};
  };
  const auto recorded = d.replay.until("power_samples", now);
  for (const auto& one : recorded.last(std::min<std::size_t>(recorded.size(), 119)))
    add(one.time, [&] { return one.value; });
  for (int age = 118; age >= 0 && !d.replay.is_on(); --age) {
    const double tick = (std::floor(now / kApart) - age) * kApart;
    add(tick, [&] { return milliwatts_in(type == kRingOfGpu ? 0 : kScopeModule, gpu, kApart, tick); });
  }
  return *count > 0 ? kSuccess : kNotFound;
}

// nvml.h: it counts bytes for 20 ms.
Status nvmlDeviceGetPcieThroughput(Handle gpu, unsigned way, unsigned* kilobytes) {
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  return give(gpu, kilobytes, way == kPcieSent ? 2048 : 5120);
}
Status nvmlDeviceGetEncoderUtilization(Handle gpu, unsigned* percent, unsigned*) { return give(gpu, percent, 12); }
Status nvmlDeviceGetDecoderUtilization(Handle gpu, unsigned* percent, unsigned*) { return give(gpu, percent, 34); }
Status nvmlDeviceGetTemperature(Handle gpu, unsigned, unsigned* out) { return give(gpu, out, is_busy(gpu) ? 61 : 38); }
Status nvmlDeviceGetClockInfo(Handle gpu, unsigned clock, unsigned* out) {
  return give(gpu, out, clock == kClockMemory ? 2619 : of(gpu).core_lock > 0 ? of(gpu).core_lock.load() : 1980);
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
Status nvmlDeviceGetEnforcedPowerLimit(Handle gpu, unsigned* out) { return give(gpu, out, of(gpu).limit_mw); }
Status nvmlDeviceGetPowerManagementLimit(Handle gpu, unsigned* out) { return give(gpu, out, of(gpu).limit_mw); }
Status nvmlDeviceGetPowerManagementDefaultLimit(Handle gpu, unsigned* out) { return give(gpu, out, 700000); }
Status nvmlDeviceGetPowerManagementLimitConstraints(Handle gpu, unsigned* least, unsigned* most) {
  *least = 200000;
  return give(gpu, most, 700000);
}
Status nvmlDeviceGetComputeRunningProcesses_v3(Handle gpu, unsigned* count, ProcessInfo* out) {
  take_long();
  std::vector<ProcessInfo> holders = holders_of(gpu);
  std::ranges::copy(standin::listed_users(gpu->index, "compute"), std::back_inserter(holders));
  if (std::exchange(*count, holders.size()) < holders.size()) return kInsufficientSize;
  std::ranges::copy(holders, out);
  return kSuccess;
}
Status nvmlDeviceGetProcessUtilization(Handle gpu, ProcessSample* out, unsigned* count, unsigned long long seen_us) {
  if (driver().mig > 0) return kNotSupported;
  // nvml.h: one sample for each process that was busy since the given time, in whole percents.
  if (const auto tenants = standin::tenants(); !tenants.empty() && gpu->index == 0) {
    const double now = standin::now();
    const double since = std::max(static_cast<double>(seen_us) * 1e-6, now - 1.2);
    *count = 0;
    for (const standin::Tenant& one : tenants) {
      const auto percent = static_cast<unsigned>(std::lround(100 * one.busy_s(since, now) / (now - since)));
      if (percent > 0) out[(*count)++] = {one.process, static_cast<unsigned long long>(now * 1e6), percent};
    }
    return *count > 0 ? kSuccess : kNotFound;
  }
  if (!is_busy(gpu)) return kNotFound;
  *count = 0;
  for (const ProcessInfo& scoped : holders_of(gpu))
    out[(*count)++] = {scoped.process, 1, scoped.process == driver().second ? 25U : 75U};
  return kSuccess;
}

Status nvmlDeviceSetPowerManagementLimit(Handle gpu, unsigned mw) {
  return mw < 200000 || mw > 700000 ? 2 : change(gpu, of(gpu).limit_mw, mw);
}
Status nvmlDeviceSetGpuLockedClocks(Handle gpu, unsigned, unsigned most) { return lock(gpu, of(gpu).core_lock, most); }
Status nvmlDeviceResetGpuLockedClocks(Handle gpu) { return lock(gpu, of(gpu).core_lock, 0); }
Status nvmlDeviceSetMemoryLockedClocks(Handle gpu, unsigned, unsigned most) {
  return lock(gpu, of(gpu).memory_lock, most);
}
Status nvmlDeviceResetMemoryLockedClocks(Handle gpu) { return lock(gpu, of(gpu).memory_lock, 0); }
Status nvmlDeviceGetApplicationsClock(Handle gpu, unsigned clock, unsigned* out) {
  return give(gpu, out, clock == kClockMemory ? of(gpu).application_memory : of(gpu).application_core);
}
Status nvmlDeviceSetApplicationsClocks(Handle gpu, unsigned memory, unsigned core) {
  change(gpu, of(gpu).application_memory, memory);
  return change(gpu, of(gpu).application_core, core);
}
Status nvmlDeviceGetSupportedMemoryClocks(Handle, unsigned* count, unsigned* out) {
  return give_list({2619, 1593}, count, out);
}
Status nvmlDeviceGetSupportedGraphicsClocks(Handle, unsigned, unsigned* count, unsigned* out) {
  return give_list({1980, 1800, 1605, 1410, 1200, 1005, 810, 600}, count, out);
}
Status nvmlDeviceGetPersistenceMode(Handle gpu, unsigned* out) { return give(gpu, out, of(gpu).persistence); }
Status nvmlDeviceSetPersistenceMode(Handle gpu, unsigned mode) { return change(gpu, of(gpu).persistence, mode); }
Status nvmlDeviceGetComputeMode(Handle gpu, unsigned* out) { return give(gpu, out, of(gpu).compute_mode); }
Status nvmlDeviceSetComputeMode(Handle gpu, unsigned mode) { return change(gpu, of(gpu).compute_mode, mode); }
}
// NOLINTEND(readability-identifier-naming)
