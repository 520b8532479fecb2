#pragma once

// The part of NVML's interface that is used here. A test checks it against NVIDIA's own header.
namespace truewatt::nvml {

using Status = int;
constexpr Status kSuccess = 0;
constexpr Status kInvalidArgument = 2;
constexpr Status kNotSupported = 3;
constexpr Status kNoPermission = 4;
constexpr Status kNotFound = 6;
constexpr Status kInsufficientSize = 7;
constexpr Status kDriverNotLoaded = 9;
constexpr Status kFunctionNotFound = 13;
constexpr Status kGpuIsLost = 15;
constexpr Status kResetRequired = 16;
constexpr Status kVersionMismatch = 18;
constexpr Status kInUse = 19;
constexpr Status kInsufficientResources = 23;

constexpr unsigned kScopeModule = 1;
constexpr unsigned kScopeMemory = 2;
constexpr unsigned kFieldMemoryTemperature = 82;
constexpr unsigned kFieldPowerAverage = 185;
constexpr unsigned kFieldPowerInstant = 186;
constexpr unsigned kRingOfGpu = 0;
constexpr unsigned kRingOfModule = 7;
constexpr unsigned kPcieSent = 0;
constexpr unsigned kPcieReceived = 1;
constexpr unsigned kClockGraphics = 0;
constexpr unsigned kClockSm = 1;
constexpr unsigned kClockMemory = 2;
constexpr unsigned kTemperatureGpu = 0;
constexpr unsigned kSharedEngines = 0;

enum ValueType : unsigned { kDouble, kUnsigned, kUnsignedLong, kUnsignedLongLong, kLongLong, kInt, kUnsignedShort };
enum Architecture : unsigned { kKepler = 2, kMaxwell, kPascal, kVolta, kTuring, kAmpere, kAda, kHopper, kBlackwell };

struct DeviceTag;
using Handle = DeviceTag*;

struct FieldValue {
  unsigned field;
  unsigned scope;
  long long timestamp_us;
  long long latency_us;
  unsigned type;
  Status status;
  union {
    double real;
    unsigned u32;
    unsigned long long u64;
    int i32;
    unsigned short u16;
  } value;
};

struct RingSample {
  unsigned long long time_us;  ///< on the wall clock
  union {
    unsigned milliwatts;
    unsigned long long widest;
  } value;
};

struct Utilization {
  unsigned gpu;
  unsigned memory;
};

struct Memory {
  unsigned long long total;
  unsigned long long free;
  unsigned long long used;
};

struct ProcessInfo {
  unsigned process;
  unsigned long long memory_used;
  unsigned gpu_instance;
  unsigned compute_instance;
};

struct ProcessSample {
  unsigned process;
  unsigned long long time_us;
  unsigned busy, memory, encoder, decoder;
};

struct PciInfo {
  char legacy_bus_id[16];
  unsigned domain, bus, device, device_id, subsystem_id;
  char bus_id[32];
};

struct GpuInstanceTag;
using GpuInstance = GpuInstanceTag*;
struct ComputeInstanceTag;
using ComputeInstance = ComputeInstanceTag*;

/// Of a GPU instance in memory slices, and of a compute instance in the compute slices of its GPU instance.
struct Placement {
  unsigned start, size;
};

struct GpuInstanceProfile {
  unsigned version = sizeof(GpuInstanceProfile) | 2U << 24U;
  unsigned id, has_p2p, slices, most_instances, multiprocessors, copy_engines, decoders, encoders, jpeg, ofa;
  unsigned long long memory_mib;
  char name[96];
};

struct GpuInstanceInfo {
  Handle device;
  unsigned id, profile;
  Placement placement;
};

struct ComputeInstanceProfile {
  unsigned id, slices, most_instances, multiprocessors, copy_engines, decoders, encoders, jpeg, ofa;
};

struct ComputeInstanceInfo {
  Handle device;
  GpuInstance gpu_instance;
  unsigned id, profile;
  Placement placement;
};

struct Attributes {
  unsigned multiprocessors, copy_engines, decoders, encoders, jpeg, ofa, gpu_slices, compute_slices;
  unsigned long long memory_mib;
};

// Each entry: the member's name here, the exported symbol, and its parameters.
#define TRUEWATT_NVML_FUNCTIONS(X)                                                                             \
  X(init, nvmlInit_v2, ())                                                                                     \
  X(shutdown, nvmlShutdown, ())                                                                                \
  X(driver_version, nvmlSystemGetDriverVersion, (char*, unsigned))                                             \
  X(count, nvmlDeviceGetCount_v2, (unsigned*))                                                                 \
  X(handle, nvmlDeviceGetHandleByIndex_v2, (unsigned, Handle*))                                                \
  X(name, nvmlDeviceGetName, (Handle, char*, unsigned))                                                        \
  X(uuid, nvmlDeviceGetUUID, (Handle, char*, unsigned))                                                        \
  X(pci, nvmlDeviceGetPciInfo_v3, (Handle, PciInfo*))                                                          \
  X(architecture, nvmlDeviceGetArchitecture, (Handle, unsigned*))                                              \
  X(power, nvmlDeviceGetPowerUsage, (Handle, unsigned*))                                                       \
  X(fields, nvmlDeviceGetFieldValues, (Handle, int, FieldValue*))                                              \
  X(energy, nvmlDeviceGetTotalEnergyConsumption, (Handle, unsigned long long*))                                \
  X(temperature, nvmlDeviceGetTemperature, (Handle, unsigned, unsigned*))                                      \
  X(clock, nvmlDeviceGetClockInfo, (Handle, unsigned, unsigned*))                                              \
  X(utilization, nvmlDeviceGetUtilizationRates, (Handle, Utilization*))                                        \
  X(memory, nvmlDeviceGetMemoryInfo, (Handle, Memory*))                                                        \
  X(performance_state, nvmlDeviceGetPerformanceState, (Handle, unsigned*))                                     \
  X(clock_events, nvmlDeviceGetCurrentClocksEventReasons, (Handle, unsigned long long*))                       \
  X(throttle_reasons, nvmlDeviceGetCurrentClocksThrottleReasons, (Handle, unsigned long long*))                \
  X(enforced_limit, nvmlDeviceGetEnforcedPowerLimit, (Handle, unsigned*))                                      \
  X(default_limit, nvmlDeviceGetPowerManagementDefaultLimit, (Handle, unsigned*))                              \
  X(limit_range, nvmlDeviceGetPowerManagementLimitConstraints, (Handle, unsigned*, unsigned*))                 \
  X(processes, nvmlDeviceGetComputeRunningProcesses_v3, (Handle, unsigned*, ProcessInfo*))                     \
  X(process_samples, nvmlDeviceGetProcessUtilization, (Handle, ProcessSample*, unsigned*, unsigned long long)) \
  X(persistence, nvmlDeviceGetPersistenceMode, (Handle, unsigned*))                                            \
  X(compute_mode, nvmlDeviceGetComputeMode, (Handle, unsigned*))                                               \
  X(mig_id, nvmlDeviceGetGpuInstanceId, (Handle, unsigned*))                                                   \
  X(mig_count, nvmlDeviceGetMaxMigDeviceCount, (Handle, unsigned*))                                            \
  X(limit, nvmlDeviceGetPowerManagementLimit, (Handle, unsigned*))                                             \
  X(set_limit, nvmlDeviceSetPowerManagementLimit, (Handle, unsigned))                                          \
  X(lock_core, nvmlDeviceSetGpuLockedClocks, (Handle, unsigned, unsigned))                                     \
  X(unlock_core, nvmlDeviceResetGpuLockedClocks, (Handle))                                                     \
  X(lock_memory, nvmlDeviceSetMemoryLockedClocks, (Handle, unsigned, unsigned))                                \
  X(unlock_memory, nvmlDeviceResetMemoryLockedClocks, (Handle))                                                \
  X(application_clock, nvmlDeviceGetApplicationsClock, (Handle, unsigned, unsigned*))                          \
  X(set_application_clocks, nvmlDeviceSetApplicationsClocks, (Handle, unsigned, unsigned))                     \
  X(memory_clocks, nvmlDeviceGetSupportedMemoryClocks, (Handle, unsigned*, unsigned*))                         \
  X(core_clocks, nvmlDeviceGetSupportedGraphicsClocks, (Handle, unsigned, unsigned*, unsigned*))               \
  X(set_persistence, nvmlDeviceSetPersistenceMode, (Handle, unsigned))                                         \
  X(set_compute_mode, nvmlDeviceSetComputeMode, (Handle, unsigned))                                            \
  X(mig_mode, nvmlDeviceGetMigMode, (Handle, unsigned*, unsigned*))                                            \
  X(serial, nvmlDeviceGetSerial, (Handle, char*, unsigned))                                                    \
  X(samples, nvmlDeviceGetSamples, (Handle, unsigned, unsigned long long, unsigned*, unsigned*, RingSample*))  \
  X(pcie, nvmlDeviceGetPcieThroughput, (Handle, unsigned, unsigned*))                                          \
  X(encoder, nvmlDeviceGetEncoderUtilization, (Handle, unsigned*, unsigned*))                                  \
  X(decoder, nvmlDeviceGetDecoderUtilization, (Handle, unsigned*, unsigned*))                                  \
  X(mig_handle, nvmlDeviceGetMigDeviceHandleByIndex, (Handle, unsigned, Handle*))                              \
  TRUEWATT_NVML_MIG_FUNCTIONS(X)

// "gi" is a GPU instance, and "ci" a compute instance within one.
#define TRUEWATT_NVML_MIG_FUNCTIONS(X)                                                                       \
  X(mig_compute_id, nvmlDeviceGetComputeInstanceId, (Handle, unsigned*))                                     \
  X(attributes, nvmlDeviceGetAttributes_v2, (Handle, Attributes*))                                           \
  X(graphics_processes, nvmlDeviceGetGraphicsRunningProcesses_v3, (Handle, unsigned*, ProcessInfo*))         \
  X(mps_processes, nvmlDeviceGetMPSComputeRunningProcesses_v3, (Handle, unsigned*, ProcessInfo*))            \
  X(set_mig_mode, nvmlDeviceSetMigMode, (Handle, unsigned, Status*))                                         \
  X(gi_profile, nvmlDeviceGetGpuInstanceProfileInfoV, (Handle, unsigned, GpuInstanceProfile*))               \
  X(gi_placements, nvmlDeviceGetGpuInstancePossiblePlacements_v2, (Handle, unsigned, Placement*, unsigned*)) \
  X(gi_list, nvmlDeviceGetGpuInstances, (Handle, unsigned, GpuInstance*, unsigned*))                         \
  X(gi_by_id, nvmlDeviceGetGpuInstanceById, (Handle, unsigned, GpuInstance*))                                \
  X(gi_info, nvmlGpuInstanceGetInfo, (GpuInstance, GpuInstanceInfo*))                                        \
  X(gi_create, nvmlDeviceCreateGpuInstanceWithPlacement, (Handle, unsigned, const Placement*, GpuInstance*)) \
  X(gi_destroy, nvmlGpuInstanceDestroy, (GpuInstance))                                                       \
  X(ci_profile, nvmlGpuInstanceGetComputeInstanceProfileInfo,                                                \
    (GpuInstance, unsigned, unsigned, ComputeInstanceProfile*))                                              \
  X(ci_list, nvmlGpuInstanceGetComputeInstances, (GpuInstance, unsigned, ComputeInstance*, unsigned*))       \
  X(ci_by_id, nvmlGpuInstanceGetComputeInstanceById, (GpuInstance, unsigned, ComputeInstance*))              \
  X(ci_info, nvmlComputeInstanceGetInfo_v2, (ComputeInstance, ComputeInstanceInfo*))                         \
  X(ci_create, nvmlGpuInstanceCreateComputeInstance, (GpuInstance, unsigned, ComputeInstance*))              \
  X(ci_create_at, nvmlGpuInstanceCreateComputeInstanceWithPlacement,                                         \
    (GpuInstance, unsigned, const Placement*, ComputeInstance*))                                             \
  X(ci_destroy, nvmlComputeInstanceDestroy, (ComputeInstance))

/// A function that the loaded library lacks is null.
struct Api {
// NOLINTNEXTLINE(bugprone-macro-parentheses): these are declarations
#define TRUEWATT_DECLARE(member, symbol, parameters) Status(*member) parameters = nullptr;
  TRUEWATT_NVML_FUNCTIONS(TRUEWATT_DECLARE)
#undef TRUEWATT_DECLARE
};

template <typename Function, typename... Arguments>
Status call(Function* function, Arguments... arguments) {
  return function == nullptr ? kFunctionNotFound : function(arguments...);
}

}  // namespace truewatt::nvml
