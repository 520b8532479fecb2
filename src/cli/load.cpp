#include <fmt/format.h>

#include <chrono>
#include <random>
#include <thread>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "sensors/nvidia.hpp"

namespace truewatt {
namespace {

/// truewatt numbers GPUs as NVML does, which CUDA need not. So a GPU is handed on by its UUID.
std::unique_ptr<Load> choose_load(const LoadChoice& choice) {
  if (choice.kind == LoadKind::kCpu || choice.kind == LoadKind::kHip) return make_load(*choice.kind, choice.gpu);
  Discovery discovery;
  discover_nvidia(discovery);
  std::string gpu = choice.gpu;
  for (const auto& source : discovery.sources) {
    const Device& device = source->devices.front();
    const bool is_meant = gpu.empty() ? device.left_out.empty() : device.id == gpu || device.id == "gpu" + gpu;
    if (is_meant && device.facts.contains("uuid")) gpu = device.facts.at("uuid");
  }
  return make_load(choice.kind.value_or(gpu.empty() ? LoadKind::kCpu : LoadKind::kCuda), gpu);
}

}  // namespace

int load_command(const LoadArguments& arguments) {
  using Seconds = std::chrono::duration<double>;
  check_output(arguments.regions, {});
  const std::unique_ptr<Load> load = choose_load(arguments.load);
  std::mt19937 random(1);
  const auto varied = [&](double seconds) {
    return arguments.irregular ? seconds * std::uniform_real_distribution(0.2, 1.8)(random) : seconds;
  };
  const double wall_at_zero =
      Seconds(std::chrono::system_clock::now().time_since_epoch()).count() - static_cast<double>(now_ns()) * 1e-9;

  std::vector<Burst> bursts;
  std::this_thread::sleep_for(Seconds(arguments.lead_s));
  for (std::size_t i = 0; i < arguments.count; ++i) {
    bursts.push_back(load->work(varied(arguments.busy_s)));
    std::this_thread::sleep_for(Seconds(varied(arguments.rest_s)));
  }
  std::this_thread::sleep_for(Seconds(arguments.lead_s));
  write_output(arguments.regions, [&](std::ostream& out) {
    out << "name,start,end\n";
    for (const Burst& burst : bursts) {
      out << fmt::format("load,{:.6f},{:.6f}\n", wall_at_zero + static_cast<double>(burst.start_ns) * 1e-9,
                         wall_at_zero + static_cast<double>(burst.end_ns) * 1e-9);
    }
  });
  return 0;
}

}  // namespace truewatt
