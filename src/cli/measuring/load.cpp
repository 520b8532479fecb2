#include <fmt/format.h>

#include <chrono>
#include <random>

#include "cli/commands.hpp"
#include "experiment/loads/load.hpp"
#include "platform/clock.hpp"
#include "sensors/kinds.hpp"

namespace truewatt {
namespace {

struct LoadArguments {
  LoadChoice load;
  double busy_s = 1;
  double rest_s = 0;
  double lead_s = 0;
  std::size_t count = 1;
  bool irregular = false;
};

/// truewatt numbers GPUs as NVML does, which CUDA need not. So a GPU is handed on by its UUID.
std::unique_ptr<Load> choose_load(const LoadChoice& choice) {
  if (choice.kind && (*choice.kind == LoadKind::kCpu || is_hip(*choice.kind)))
    return make_load(*choice.kind, choice.gpu);
  Discovery discovery;
  discover_nvidia(discovery, {.may_sleep = false});
  std::string gpu = choice.gpu;
  for (const auto& source : discovery.sources) {
    const Device& device = source->devices.front();
    const bool is_meant = device.id == gpu || device.id == "gpu" + gpu;
    if (is_meant && !device.identity.key().empty()) gpu = device.identity.key();
  }
  if (gpu.empty() && !discovery.sources.empty()) {
    const std::vector<VisibleGpu> visible = discovery.gpus.left_by("CUDA_VISIBLE_DEVICES");
    if (!visible.empty()) gpu = visible.front().uuid;
  }
  return make_load(choice.kind.value_or(gpu.empty() ? LoadKind::kCpu : LoadKind::kCuda), gpu);
}

int drive_load(const LoadArguments& arguments, const OutputFile& regions) {
  using Seconds = std::chrono::duration<double>;
  const std::unique_ptr<Load> load = choose_load(arguments.load);
  std::mt19937 random(1);
  const auto varied = [&](double seconds) {
    return arguments.irregular ? seconds * std::uniform_real_distribution(0.2, 1.8)(random) : seconds;
  };
  const double wall_at_zero =
      Seconds(std::chrono::system_clock::now().time_since_epoch()).count() - static_cast<double>(now_ns()) * 1e-9;

  std::vector<Burst> bursts;
  Clock::system().sleep(arguments.lead_s);
  for (std::size_t i = 0; i < arguments.count; ++i) {
    bursts.push_back(load->work(varied(arguments.busy_s)));
    Clock::system().sleep(varied(arguments.rest_s));
  }
  Clock::system().sleep(arguments.lead_s);
  regions.write([&](std::ostream& out) {
    out << "name,start,end\n";
    for (const Burst& burst : bursts) {
      out << fmt::format("load,{:.6f},{:.6f}\n", wall_at_zero + static_cast<double>(burst.start_ns) * 1e-9,
                         wall_at_zero + static_cast<double>(burst.end_ns) * 1e-9);
    }
  });
  return 0;
}

class LoadCommand final : public Command {
 public:
  LoadCommand() : Command("load", "Keep a GPU or the CPU busy in a known pattern, as something to measure") {
    LoadArguments& a = arguments_;
    bind_load(options, a.load);
    options.duration("--busy", "Length of a burst; by default 1s", a.busy_s);
    options.duration("--rest", "Pause after each burst", a.rest_s);
    options.duration("--lead", "Pause before the first burst and after the last", a.lead_s);
    options.count("--count", "Number of bursts", 1, 10'000'000, a.count);
    options.flag("--irregular", "Vary each burst and pause at random, by up to 80%", a.irregular);
    regions_ =
        &bind_output("--regions", "CSV", "Write the bursts' times, in seconds since 1970", {OutputKind::kLoadTimes});
    bind_force();
  }

  int act(const Words& /*tail_words*/) override {
    check_outputs();
    return drive_load(arguments_, *regions_);
  }

 private:
  LoadArguments arguments_;
  OutputFile* regions_;
};

}  // namespace

std::unique_ptr<Command> load_command() { return std::make_unique<LoadCommand>(); }

}  // namespace truewatt
