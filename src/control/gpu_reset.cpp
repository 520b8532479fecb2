#include "control/gpu_reset.hpp"
#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include "control/gpu_users.hpp"
#include "core/base/text.hpp"
#include "platform/processes.hpp"
#include "sensors/common/sysfs.hpp"
#include "sensors/discover.hpp"

namespace truewatt {
namespace {

constexpr const char* kAmdVendor = "0x1002";

/// NVIDIA's come from its driver, since one that needs a reset may give no reading, and so be no sensor.
std::vector<Device> gpus_to_choose_from() {
  std::vector<Device> gpus;
  const Discovery discovery = look_for_sensors({.kinds = {"nvidia", "amd", "intel"}, .may_sleep = false});
  const NvmlSession driver;
  unsigned count = 0;
  if (driver.status == nvml::kSuccess) nvml::call(driver.count, &count);
  for (unsigned i = 0; i < count; ++i) {
    nvml::Handle handle = nullptr;
    if (nvml::call(driver.handle, i, &handle) != nvml::kSuccess) continue;
    const DeviceIdentity identity{.uuid = nvml_text(driver.uuid, handle), .nvml_index = i};
    if (!identity.uuid.empty()) gpus.push_back({fmt::format("gpu{}", i), DeviceKind::kGpu, "", "", identity});
  }
  for (const Device* device : discovery.devices()) {
    if (device->kind == DeviceKind::kGpu && !device->identity.nvml_index) gpus.push_back(*device);
  }
  return gpus;
}

Device gpu_to_reset(const std::string& name) {
  std::vector<Device> gpus = gpus_to_choose_from();
  std::vector<std::string> ids;
  for (const Device& gpu : gpus) ids.push_back(gpu.id);
  std::erase_if(gpus, [&](const Device& gpu) {
    return gpu.id != name && gpu.id != "gpu" + name && !(name.size() > 4 && gpu.identity.key().starts_with(name));
  });
  if (gpus.size() == 1) return gpus.front();
  throw UsageError(fmt::format("--reset: there is {} GPU {}", gpus.empty() ? "no" : "more than one", quote(name)),
                   ids.empty() ? "see truewatt sensors" : "name one of " + join(ids, ", "));
}

/// It keeps this process's rights under sudo, and what it prints goes to standard error.
void run_reset_tool(std::vector<std::string> command, const Device& gpu) {
  std::vector<char*> argv;
  for (std::string& word : command) argv.push_back(word.data());
  argv.push_back(nullptr);
  std::signal(SIGCHLD, SIG_DFL);  // if ignored, there would be no status to wait for
  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  ::posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
  pid_t process = 0;
  const int error = ::posix_spawnp(&process, argv.front(), &files, nullptr, argv.data(), environ);
  ::posix_spawn_file_actions_destroy(&files);
  if (error != 0)
    throw Error(fmt::format("cannot reset {}: cannot run {}: {}", gpu.id, command.front(), std::strerror(error)),
                "install it, and see that it is on the PATH that sudo gives");
  int status = -1;
  while (::waitpid(process, &status, 0) < 0 && errno == EINTR) continue;
  if (status == 0) return;
  throw Error(fmt::format("cannot reset {}: {} ended with status {}", gpu.id, printable(join(command, " ")),
                          WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status)),
              "see its output above; it needs sudo, and no monitor such as DCGM or truewatt serve on the GPU");
}

/// Returns the layout that the reset has cost, in words. NVML has no call for a reset.
std::string reset_nvidia(const Device& gpu) {
  std::string lost;
  {
    Knobs knobs;
    const GpuUsers users = nvidia_users(knobs.driver(), knobs.gpu(gpu.identity.uuid));
    require_no_users(gpu.id, users.processes);
    // A GPU in trouble may not list its processes. nvidia-smi then refuses by itself if there are any.
    if (users.status == nvml::kNoPermission)
      throw Error("cannot tell which processes use " + gpu.id + ": the driver denied permission", "run it with sudo");
    try {
      const MigLayout layout = MigGpu(knobs, gpu.id, gpu.identity.uuid).read();
      if (!layout.instances.empty()) lost = layout.text();
    } catch (const Error&) {
      lost.clear();  // it has no MIG, or is in no state to tell
    }
  }
  run_reset_tool({"nvidia-smi", "--gpu-reset", "-i", gpu.identity.uuid}, gpu);
  return lost;
}

/// Reading this file is what AMD's own tools do. amd-smi is not run, since it exits with 0 when the reset fails.
void reset_amd(const Device& gpu, const PciGpu& card) {
  const auto hive_of = [](const PciGpu& one) { return text_in(one.folder / "xgmi_hive_info/xgmi_hive_id"); };
  const std::string hive = hive_of(card);
  for (const PciGpu& other : pci_gpus(kAmdVendor)) {
    if (other.address != card.address && !hive.empty() && hive != "0" && hive_of(other) == hive)
      require_no_users(fmt::format("the GPU at {}, which XGMI would reset with {},", other.address, gpu.id),
                       drm_clients_of(other.address));
  }
  std::string minor;
  for (const std::filesystem::path& node : entries_of(card.folder / "drm")) {
    if (const std::string name = node.filename().string(); name.starts_with("card")) minor = name.substr(4);
  }
  const std::filesystem::path trigger = host_path("sys/kernel/debug/dri") / minor / "amdgpu_gpu_recover";
  const Descriptor file(::open(trigger.c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 64> answer{};
  if (file.get() < 0 || ::read(file.get(), answer.data(), answer.size() - 1) < 0)
    throw Error(fmt::format("cannot reset {}: {}: {}", gpu.id, printable(trigger.string()), std::strerror(errno)),
                "run it with sudo, with debugfs mounted and the kernel not locked down");
  // Old kernels answer with words, and tell of no failure.
  if (const double result = parse_number(trim(answer.data())).value_or(0); result != 0)
    throw Error(fmt::format("cannot reset {}: the driver gave error {:g}", gpu.id, result), "check the kernel log");
}

void reset_drm_gpu(const Device& gpu) {
  const std::string& address = gpu.identity.pci_address;
  require_no_users(gpu.id, drm_clients_of(address));
  if (!gpu.topology.second_die.empty()) require_no_users(gpu.id, drm_clients_of(gpu.topology.second_die));
  for (const PciGpu& card : pci_gpus(kAmdVendor)) {
    if (card.address == address) return reset_amd(gpu, card);
  }
  run_reset_tool({"xpu-smi", "config", "-d", address, "--reset"}, gpu);
}

}  // namespace

std::string reset_gpu(const std::string& name, const Say& say) {
  const Device gpu = gpu_to_reset(name);
  std::optional<DeviceJournal> journal = DeviceJournal::claim(gpu.identity.key());
  if (!journal) throw Error("another truewatt holds the settings of " + gpu.id, "wait for it to end");
  std::string lost_layout;
  if (gpu.identity.nvml_index) {
    lost_layout = reset_nvidia(gpu);
  } else {
    reset_drm_gpu(gpu);
  }
  say(gpu.id + " is reset" + (lost_layout.empty() ? "" : "; its MIG instances were " + lost_layout));
  journal->forget_what_was_set();
  Knobs knobs;
  journal->undo(knobs, say);
  return gpu.id;
}

}  // namespace truewatt
