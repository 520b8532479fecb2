// The stand-in driver's MIG. The calls and their errors follow nvml.h. Every card has the profiles of an H100 80GB, as
// NVIDIA's MIG User Guide and nvidia-smi mig -lgip, -lgipp and -lcip show them. Where those are silent it is harsh: an
// instance that is made again gets a new id and UUID, and a reset loses the cap.
//
// Once a GPU's layout has changed it is in the file STANDIN_POWER.migN, which tests read and write:
//
//   MODE PENDING SERIAL
//   gi ID PROFILE START
//   ci GI ID PROFILE START SERIAL
//
// If the file STANDIN_POWER.stall exists, the next process to make a compute instance or to reset a GPU removes it, and
// hangs.
#include "mig.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <fstream>
#include <mutex>
#include <utility>

using namespace truewatt::nvml;  // NOLINT(google-build-using-namespace)

namespace {

struct InstanceKind {
  unsigned kind;  // NVML_GPU_INSTANCE_PROFILE_*
  unsigned id;
  const char* name;
  unsigned slices, most, multiprocessors, memory_mib, size;
  std::vector<unsigned> starts;
};

const std::vector<InstanceKind>& instance_kinds() {
  static const std::vector<InstanceKind> kinds{{0, 19, "1g.10gb", 1, 7, 16, 9984, 1, {0, 1, 2, 3, 4, 5, 6}},
                                               {7, 20, "1g.10gb+me", 1, 1, 16, 9984, 1, {0, 1, 2, 3, 4, 5, 6}},
                                               {9, 15, "1g.20gb", 1, 4, 26, 20096, 2, {0, 2, 4, 6}},
                                               {1, 14, "2g.20gb", 2, 3, 32, 20096, 2, {0, 2, 4}},
                                               {2, 9, "3g.40gb", 3, 2, 60, 40448, 4, {0, 4}},
                                               {3, 5, "4g.40gb", 4, 1, 64, 40448, 4, {0}},
                                               {4, 0, "7g.80gb", 7, 1, 132, 81152, 8, {0}}};
  return kinds;
}

const InstanceKind* kind_with_id(unsigned id) {
  const auto found = std::ranges::find(instance_kinds(), id, &InstanceKind::id);
  return found == instance_kinds().end() ? nullptr : &*found;
}

/// A compute profile's id is its NVML_COMPUTE_INSTANCE_PROFILE_*. 0 if this kind of GPU instance lacks it.
unsigned compute_slices(const InstanceKind& within, unsigned id) {
  const unsigned slices = id < 4 ? id + 1 : id == 4 ? 7 : id == 7 && within.id == 15 ? 1 : 0;
  return slices == within.slices || 2 * slices <= within.slices + 1 ? slices : 0;
}

unsigned compute_multiprocessors(const InstanceKind& within, unsigned id) {
  const unsigned slices = compute_slices(within, id);
  return slices == within.slices && (within.id != 15 || id == 7) ? within.multiprocessors : 16 * slices;
}

std::string beside_power(const std::string& suffix) {
  const char* path = std::getenv("STANDIN_POWER");
  return path == nullptr ? "" : path + suffix;
}

void stall_if_asked() {
  if (std::remove(beside_power(".stall").c_str()) == 0) pause();
}

struct GpuPart {
  unsigned id, profile, start;
  [[nodiscard]] const InstanceKind& kind() const { return *kind_with_id(profile); }
};
struct ComputePart {
  unsigned within, id, profile, start, serial;
};

struct MigState {
  explicit MigState(int its_gpu) : gpu(its_gpu), ability(standin::mig_ability(gpu)) {
    if (std::ifstream file(path()); file >> mode >> pending >> serial) {
      for (std::string word; file >> word;) {
        if (GpuPart one{}; word == "gi" && file >> one.id >> one.profile >> one.start) parts.push_back(one);
        if (ComputePart one{}; word == "ci" && file >> one.within >> one.id >> one.profile >> one.start >> one.serial)
          computes.push_back(one);
      }
      return;
    }
    const auto count = static_cast<unsigned>(ability.first_instances);
    mode = pending = count > 0 ? 1 : 0;
    for (unsigned i = 0; i < count; ++i) {
      parts.push_back(count > 2 ? GpuPart{i + 1, 19, i} : GpuPart{i + 1, 9, 4 * i});
      computes.push_back({i + 1, 0, count > 2 ? 0U : 2U, 0, 0xb0 + 4 * gpu + i});
    }
  }

  [[nodiscard]] std::string path() const { return beside_power(".mig" + std::to_string(gpu)); }

  [[nodiscard]] Status save() const {
    std::ofstream file(path() + ".new");
    file << mode << ' ' << pending << ' ' << serial << '\n';
    for (const GpuPart& one : parts) file << "gi " << one.id << ' ' << one.profile << ' ' << one.start << '\n';
    for (const ComputePart& one : computes)
      file << "ci " << one.within << ' ' << one.id << ' ' << one.profile << ' ' << one.start << ' ' << one.serial
           << '\n';
    file.close();
    return std::rename((path() + ".new").c_str(), path().c_str()) == 0 ? kSuccess : 999;
  }

  /// Of a call that manages instances.
  [[nodiscard]] Status access() const {
    return mode == 0 ? kNotSupported : ability.is_permitted ? kSuccess : kNoPermission;
  }

  [[nodiscard]] const GpuPart* part(unsigned id) const {
    const auto found = std::ranges::find(parts, id, &GpuPart::id);
    return found == parts.end() ? nullptr : &*found;
  }

  [[nodiscard]] const ComputePart* compute(unsigned within, unsigned id) const {
    const auto found = std::ranges::find_if(computes, [&](auto& one) { return one.within == within && one.id == id; });
    return found == computes.end() ? nullptr : &*found;
  }

  [[nodiscard]] bool is_in_use() const {
    return std::ranges::any_of(std::vector<std::string>{"compute", "graphics", "mps"},
                               [&](const std::string& kind) { return !standin::listed_users(gpu, kind).empty(); });
  }

  int gpu;
  standin::MigAbility ability;
  unsigned mode = 0, pending = 0, serial = 0x100;
  std::vector<GpuPart> parts;
  std::vector<ComputePart> computes;
};

/// An instance's handle holds its ids, so that it is void once the instance is gone.
struct PartName {
  int gpu;
  unsigned part, compute = 0;

  template <typename Pointer>
  [[nodiscard]] Pointer handle() const {
    const std::uintptr_t bits = 1U | static_cast<unsigned>(gpu) << 1U | compute << 8U | part << 12U;
    return reinterpret_cast<Pointer>(bits);  // NOLINT(performance-no-int-to-ptr): it is never followed
  }
  static PartName of(const void* handle) {
    const auto bits = static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(handle));
    return {static_cast<int>(bits >> 1U & 127U), bits >> 12U, bits >> 8U & 15U};
  }
};

template <typename Body>
Status with_gpu(Handle gpu, Body body) {
  MigState state(standin::index_of(gpu));
  return state.access() != kSuccess ? state.access() : body(state);
}

template <typename Body>
Status with_part(const void* handle, Body body) {
  MigState state(PartName::of(handle).gpu);
  const GpuPart* part = state.part(PartName::of(handle).part);
  return part == nullptr ? kInvalidArgument : state.access() != kSuccess ? state.access() : body(state, GpuPart(*part));
}

template <typename Body>
Status with_device(int index, Body body) {
  if (index < standin::kMostGpus) return kNotSupported;
  const MigState state((index - standin::kMostGpus) / standin::kMigDevicesPerGpu);
  const auto slot = static_cast<std::size_t>((index - standin::kMostGpus) % standin::kMigDevicesPerGpu);
  if (slot >= state.computes.size()) return kInvalidArgument;
  body(state.computes[slot], state.part(state.computes[slot].within)->kind());
  return kSuccess;
}

Status make_compute(GpuInstance instance, unsigned profile, const Placement* place, ComputeInstance* out) {
  stall_if_asked();
  return with_part(instance, [&](MigState& state, const GpuPart& part) {
    const unsigned slices = compute_slices(part.kind(), profile);
    if (slices == 0) return kNotSupported;
    for (unsigned start = 0; start + slices <= part.kind().slices; start += slices) {
      const bool is_taken = std::ranges::any_of(state.computes, [&](const ComputePart& one) {
        return one.within == part.id && one.start < start + slices &&
               start < one.start + compute_slices(part.kind(), one.profile);
      });
      if (is_taken || (place != nullptr && (place->start != start || place->size != slices))) continue;
      unsigned id = 0;
      while (state.compute(part.id, id) != nullptr) ++id;
      state.computes.push_back({part.id, id, profile, start, ++state.serial + 0x10000U * state.gpu});
      *out = PartName{state.gpu, part.id, id}.handle<ComputeInstance>();
      return state.save();
    }
    return kInsufficientResources;
  });
}

Status give_users(Handle gpu, const char* kind, unsigned* count, ProcessInfo* out) {
  const MigState state(standin::index_of(gpu));
  if (state.access() == kNoPermission) return kNoPermission;
  const std::vector<ProcessInfo> users = standin::listed_users(state.gpu, kind);
  if (std::exchange(*count, users.size()) < users.size()) return kInsufficientSize;
  std::ranges::copy(users, out);
  return kSuccess;
}

}  // namespace

std::string standin::mig_profile_name(int index) {
  std::string name;
  with_device(index, [&](const ComputePart& compute, const InstanceKind& kind) {
    const unsigned slices = compute_slices(kind, compute.profile);
    name = (slices < kind.slices ? std::to_string(slices) + "c." : "") + kind.name;
  });
  return name;
}

unsigned standin::mig_serial(int index) {
  unsigned serial = 0;
  with_device(index, [&](const ComputePart& compute, const InstanceKind&) { serial = compute.serial; });
  return serial;
}

std::vector<ProcessInfo> standin::listed_users(int gpu, const std::string& kind) {
  std::vector<ProcessInfo> users;
  std::ifstream file(beside_power(".users"));
  unsigned process = 0;
  int its_gpu = 0;
  for (std::string its_kind; file >> process >> its_gpu >> its_kind;) {
    // One that has ended has no such link, even before it is reaped.
    const bool lives = access(("/proc/" + std::to_string(process) + "/exe").c_str(), F_OK) == 0;
    if (lives && its_gpu == gpu && its_kind == kind) users.push_back({process, 1U << 30U, ~0U, ~0U});
  }
  return users;
}

void standin::count_client(int change) {
  static std::mutex mutex;
  static int clients = 0;
  static int lock = -1;
  const std::lock_guard guard(mutex);
  clients += change;
  if (clients > 0 && lock < 0 && (lock = open(beside_power(".clients").c_str(), O_RDONLY | O_CLOEXEC)) >= 0)
    flock(lock, LOCK_SH);
  if (clients == 0 && lock >= 0) close(std::exchange(lock, -1));
}

// NOLINTBEGIN(readability-identifier-naming): these are NVIDIA's names
extern "C" {
Status nvmlDeviceGetGraphicsRunningProcesses_v3(Handle gpu, unsigned* count, ProcessInfo* out) {
  return give_users(gpu, "graphics", count, out);
}
Status nvmlDeviceGetMPSComputeRunningProcesses_v3(Handle gpu, unsigned* count, ProcessInfo* out) {
  return give_users(gpu, "mps", count, out);
}

Status nvmlDeviceGetMigMode(Handle gpu, unsigned* mode, unsigned* pending) {
  const MigState state(standin::index_of(gpu));
  if (!state.ability.exists) return kNotSupported;
  *mode = state.mode;
  *pending = state.pending;
  return kSuccess;
}
Status nvmlDeviceSetMigMode(Handle gpu, unsigned mode, Status* activation) {
  MigState state(standin::index_of(gpu));
  if (!state.ability.exists) return kNotSupported;
  if (!state.ability.is_permitted) return kNoPermission;
  state.pending = mode;
  *activation = mode == state.mode                          ? kSuccess
                : state.is_in_use() || !state.parts.empty() ? kInUse
                                                            : state.ability.reset_status;
  if (*activation == kSuccess && std::exchange(state.mode, mode) != mode && state.ability.needs_reset) {
    standin::lose_settings(state.gpu);
    stall_if_asked();
  }
  return state.save();
}

Status nvmlDeviceGetMaxMigDeviceCount(Handle gpu, unsigned* out) {
  *out = MigState(standin::index_of(gpu)).mode * standin::kMigDevicesPerGpu;
  return kSuccess;
}
Status nvmlDeviceGetMigDeviceHandleByIndex(Handle gpu, unsigned index, Handle* out) {
  const MigState state(standin::index_of(gpu));
  if (index >= state.computes.size()) return kNotFound;
  *out = standin::handle_at(standin::kMostGpus + standin::kMigDevicesPerGpu * state.gpu + static_cast<int>(index));
  return kSuccess;
}
Status nvmlDeviceGetGpuInstanceId(Handle device, unsigned* out) {
  return with_device(standin::index_of(device),
                     [&](const ComputePart& one, const InstanceKind&) { *out = one.within; });
}
Status nvmlDeviceGetComputeInstanceId(Handle device, unsigned* out) {
  return with_device(standin::index_of(device), [&](const ComputePart& one, const InstanceKind&) { *out = one.id; });
}
Status nvmlDeviceGetAttributes_v2(Handle device, Attributes* out) {
  return with_device(standin::index_of(device), [&](const ComputePart& one, const InstanceKind& kind) {
    *out = {.multiprocessors = compute_multiprocessors(kind, one.profile),
            .gpu_slices = kind.slices,
            .compute_slices = compute_slices(kind, one.profile),
            .memory_mib = kind.memory_mib};
  });
}

Status nvmlDeviceGetGpuInstanceProfileInfoV(Handle gpu, unsigned kind, GpuInstanceProfile* out) {
  if (kind >= 0x12 || out->version != GpuInstanceProfile{}.version) return kInvalidArgument;
  return with_gpu(gpu, [&](const MigState&) {
    const auto found = std::ranges::find(instance_kinds(), kind, &InstanceKind::kind);
    if (found == instance_kinds().end()) return kNotSupported;
    *out = {.id = found->id,
            .slices = found->slices,
            .most_instances = found->most,
            .multiprocessors = found->multiprocessors,
            .memory_mib = found->memory_mib};
    std::snprintf(out->name, sizeof out->name, "MIG %s", found->name);
    return kSuccess;
  });
}
Status nvmlDeviceGetGpuInstancePossiblePlacements_v2(Handle gpu, unsigned profile, Placement* out, unsigned* count) {
  if (!standin::mig_ability(standin::index_of(gpu)).is_permitted) return kNoPermission;
  const InstanceKind* kind = kind_with_id(profile);
  if (kind == nullptr) return kNotSupported;
  *count = kind->starts.size();
  for (unsigned i = 0; i < *count && out != nullptr; ++i) out[i] = {kind->starts[i], kind->size};
  return kSuccess;
}
Status nvmlDeviceGetGpuInstances(Handle gpu, unsigned profile, GpuInstance* out, unsigned* count) {
  return with_gpu(gpu, [&](const MigState& state) {
    *count = 0;
    for (const GpuPart& part : state.parts) {
      if (part.profile == profile) out[(*count)++] = PartName{state.gpu, part.id}.handle<GpuInstance>();
    }
    return kSuccess;
  });
}
Status nvmlDeviceGetGpuInstanceById(Handle gpu, unsigned id, GpuInstance* out) {
  return with_gpu(gpu, [&](const MigState& state) {
    *out = PartName{state.gpu, id}.handle<GpuInstance>();
    return state.part(id) == nullptr ? kNotFound : kSuccess;
  });
}
Status nvmlGpuInstanceGetInfo(GpuInstance instance, GpuInstanceInfo* out) {
  return with_part(instance, [&](const MigState& state, const GpuPart& part) {
    *out = {standin::handle_at(state.gpu), part.id, part.profile, {part.start, part.kind().size}};
    return kSuccess;
  });
}
Status nvmlDeviceCreateGpuInstanceWithPlacement(Handle gpu, unsigned profile, const Placement* place,
                                                GpuInstance* out) {
  return with_gpu(gpu, [&](MigState& state) {
    const InstanceKind* kind = kind_with_id(profile);
    if (kind == nullptr || place->size != kind->size || std::ranges::count(kind->starts, place->start) == 0)
      return kInvalidArgument;
    const bool is_taken = std::ranges::any_of(state.parts, [&](const GpuPart& one) {
      return one.start < place->start + place->size && place->start < one.start + one.kind().size;
    });
    if (is_taken || std::ranges::count(state.parts, profile, &GpuPart::profile) >= kind->most)
      return kInsufficientResources;
    state.parts.push_back({++state.serial, profile, place->start});
    *out = PartName{state.gpu, state.serial}.handle<GpuInstance>();
    return state.save();
  });
}
Status nvmlGpuInstanceDestroy(GpuInstance instance) {
  return with_part(instance, [&](MigState& state, const GpuPart& part) {
    if (std::ranges::count(state.computes, part.id, &ComputePart::within) > 0) return kInUse;
    std::erase_if(state.parts, [&](const GpuPart& one) { return one.id == part.id; });
    return state.save();
  });
}

Status nvmlGpuInstanceGetComputeInstanceProfileInfo(GpuInstance instance, unsigned profile, unsigned engines,
                                                    ComputeInstanceProfile* out) {
  if (profile >= 9 || engines != kSharedEngines) return kInvalidArgument;
  return with_part(instance, [&](const MigState&, const GpuPart& part) {
    const unsigned slices = compute_slices(part.kind(), profile);
    if (slices == 0) return kNotSupported;
    *out = {profile, slices, part.kind().slices / slices, compute_multiprocessors(part.kind(), profile)};
    return kSuccess;
  });
}
Status nvmlGpuInstanceGetComputeInstances(GpuInstance instance, unsigned profile, ComputeInstance* out,
                                          unsigned* count) {
  return with_part(instance, [&](const MigState& state, const GpuPart& part) {
    *count = 0;
    for (const ComputePart& one : state.computes) {
      if (one.within == part.id && one.profile == profile)
        out[(*count)++] = PartName{state.gpu, part.id, one.id}.handle<ComputeInstance>();
    }
    return kSuccess;
  });
}
Status nvmlGpuInstanceGetComputeInstanceById(GpuInstance instance, unsigned id, ComputeInstance* out) {
  return with_part(instance, [&](const MigState& state, const GpuPart& part) {
    *out = PartName{state.gpu, part.id, id}.handle<ComputeInstance>();
    return state.compute(part.id, id) == nullptr ? kNotFound : kSuccess;
  });
}
Status nvmlComputeInstanceGetInfo_v2(ComputeInstance instance, ComputeInstanceInfo* out) {
  return with_part(instance, [&](const MigState& state, const GpuPart& part) {
    const ComputePart* one = state.compute(part.id, PartName::of(instance).compute);
    if (one == nullptr) return kInvalidArgument;
    *out = {standin::handle_at(state.gpu), PartName{state.gpu, part.id}.handle<GpuInstance>(), one->id, one->profile,
            Placement{one->start, compute_slices(part.kind(), one->profile)}};
    return kSuccess;
  });
}
Status nvmlGpuInstanceCreateComputeInstance(GpuInstance instance, unsigned profile, ComputeInstance* out) {
  return make_compute(instance, profile, nullptr, out);
}
Status nvmlGpuInstanceCreateComputeInstanceWithPlacement(GpuInstance instance, unsigned profile, const Placement* place,
                                                         ComputeInstance* out) {
  return make_compute(instance, profile, place, out);
}
Status nvmlComputeInstanceDestroy(ComputeInstance instance) {
  return with_part(instance, [&](MigState& state, const GpuPart& part) {
    if (state.is_in_use()) return kInUse;
    const auto is_it = [&](const ComputePart& one) {
      return one.within == part.id && one.id == PartName::of(instance).compute;
    };
    return std::erase_if(state.computes, is_it) == 0 ? kInvalidArgument : state.save();
  });
}
}
// NOLINTEND(readability-identifier-naming)
