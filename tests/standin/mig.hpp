#pragma once

#include <string>
#include <vector>

#include "sensors/gpu/nvml_api.hpp"

// What nvml.cpp and mig.cpp, the two halves of the stand-in driver, need of each other.
namespace standin {

constexpr int kMostGpus = 16;
constexpr int kMigDevicesPerGpu = 7;

struct MigAbility {
  bool exists;
  bool is_permitted;
  bool needs_reset;  // for a change of mode, as before Hopper
  int reset_status;
  int first_instances;
};

// In nvml.cpp. The handles of MIG devices are numbered from kMostGpus on, GPU by GPU.
int index_of(truewatt::nvml::Handle handle);
truewatt::nvml::Handle handle_at(int index);
MigAbility mig_ability(int gpu);
void lose_settings(int gpu);

// In mig.cpp.
std::string mig_profile_name(int index);
unsigned mig_serial(int index);
/// The living processes of this kind among the lines "PID GPU KIND" of the file STANDIN_POWER.users.
std::vector<truewatt::nvml::ProcessInfo> listed_users(int gpu, const std::string& kind);
/// While NVML is initialised, a shared lock is held on the file STANDIN_POWER.clients, if that exists.
void count_client(int change);

}  // namespace standin
