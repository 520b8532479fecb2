#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace truewatt {

/// A process and its descendants, parents first.
std::vector<pid_t> process_tree(pid_t root);
/// Its short name. Empty if there is no such process here.
std::string program_of(pid_t process);
/// False once it has ended, even if its parent has yet to hear of that.
bool is_running(pid_t process);
/// In seconds since boot, to a hundredth. Nothing if there is no such process here.
std::optional<double> start_of(pid_t process);
/// Those of this process, as numbers.
std::vector<int> open_descriptors();
/// The children of this process, ended or not.
std::vector<pid_t> own_children();
/// The processes of the measured host that have this GPU open through the kernel's DRM, as far as this user may see.
std::vector<pid_t> drm_clients_of(const std::string& pci_address);
/// Whether a name or address is one of this machine's. Nothing is sent to it.
bool is_this_machine(const std::string& host);
/// The process that listens on this TCP port, if this user may see it.
std::optional<pid_t> listener_on(int port);

/// The process, its parent and so on. Empty if there is no such process here.
std::vector<pid_t> ancestry_of(pid_t process);

}  // namespace truewatt
