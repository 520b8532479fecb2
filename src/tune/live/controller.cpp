#include "tune/live/controller.hpp"
#include <fmt/format.h>
#include <algorithm>
#include <cmath>
#include <condition_variable>
#include <deque>
#include "core/base/json_text.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "importers/io/line_reader.hpp"
#include "live/live_view.hpp"
#include "record/marks/mark_collector.hpp"
#include "tune/live/budget.hpp"

namespace truewatt {
namespace {

class BudgetController final : public Controller {
 public:
  BudgetController(double watts, std::vector<Device> devices, Discovery discovery, const LiveOptions& options,
                   ScopedSettings& scoped)
      : budget_(watts), scoped_(scoped), devices_(std::move(devices)), view_(std::move(discovery), options) {
    std::erase_if(devices_, [](const Device& device) { return device.kind != DeviceKind::kGpu; });
    if (devices_.empty()) throw UsageError("--budget shares power among GPUs, and there is none", "use --cpu-power");
    for (const Device& device : devices_) {
      const double most_w = device.limits.max_w.value_or(device.limits.default_w.value_or(watts));
      const double least_w = std::max(device.limits.min_w.value_or(0), most_w / 10);
      gpus_.push_back(
          {least_w, most_w, std::clamp(std::floor(watts / static_cast<double>(devices_.size())), least_w, most_w)});
      scoped_.apply(scoped_.knobs.plan({.power_w = gpus_.back().cap_w}, {device}));
    }
    if (devices_.front().identity.nvml_index) clocks_ = scoped_.knobs.clocks(devices_.front().identity.uuid, false);
    clock_ = clocks_.size();
  }

  double steer() override {
    constexpr double kEveryS = 0.05;
    view_.update();
    double drawn_w = 0;
    for (std::size_t i = 0; i < gpus_.size(); ++i) {
      const LiveDevice& live =
          *std::ranges::find(view_.devices(), devices_[i].id, [](auto& one) { return one.device.id; });
      gpus_[i].drawn_w = live.watts.value_or(gpus_[i].cap_w);
      gpus_[i].shown_cap_w = gpus_[i].cap_w;
      for (const auto& earlier : recent_) gpus_[i].shown_cap_w = std::min(gpus_[i].shown_cap_w, earlier[i].cap_w);
      drawn_w += gpus_[i].drawn_w;
    }
    recent_.push_back(gpus_);
    if (recent_.size() > kLooksToShow) recent_.pop_front();
    const std::int64_t now = view_.discovery().clock->now_ns();
    const double elapsed_s = static_cast<double>(now - std::exchange(last_ns_, now)) * 1e-9;
    const std::vector<BudgetGpu> before = gpus_;
    const double spare_w = budget_.share(gpus_, drawn_w * elapsed_s, elapsed_s);
    // Caps go down before others go up.
    for (const bool down : {true, false}) {
      for (std::size_t i = 0; i < gpus_.size(); ++i) {
        const double cap_w = gpus_[i].cap_w = std::round(gpus_[i].cap_w);
        if (down ? cap_w < before[i].cap_w : cap_w > before[i].cap_w)
          scoped_.apply({setting_for(devices_[i], Knob::kPowerLimit, cap_w)});
      }
    }
    if (++looks_ % kLooksToShow == 0) steer_clocks(spare_w);
    return kEveryS;
  }

 private:
  static constexpr std::size_t kLooksToShow = 4;  // two updates of the sensor

  void steer_clocks(double spare_w) {
    const bool at_lowest = std::ranges::all_of(gpus_, [](const BudgetGpu& gpu) { return gpu.cap_w <= gpu.least_w; });
    const bool is_over = spare_w < 0 && at_lowest;
    looks_over_ = is_over ? looks_over_ + 1 : 0;
    const std::size_t stride = std::max<std::size_t>(clocks_.size() / 16, 1);
    const std::size_t wanted = looks_over_ > 2 ? clock_ - std::min(stride, clock_)
                               : is_over       ? clock_
                                               : std::min(clock_ + stride, clocks_.size());
    if (std::exchange(clock_, wanted) == wanted) return;
    for (const Device& device : devices_)
      scoped_.apply({setting_for(device, Knob::kCoreLock, wanted == clocks_.size() ? 0 : clocks_[wanted])});
  }

  Budget budget_;
  ScopedSettings& scoped_;
  std::vector<Device> devices_;
  LiveView view_;
  std::vector<BudgetGpu> gpus_;
  std::deque<std::vector<BudgetGpu>> recent_;
  std::size_t looks_ = 0;
  std::vector<double> clocks_;
  std::size_t clock_ = 0;  // past the last: unlocked
  int looks_over_ = 0;
  std::int64_t last_ns_ = view_.discovery().clock->now_ns();
};

class PhaseController final : public Controller {
 public:
  PhaseController(const PhasePlan& plan, const std::vector<Device>& devices, const marks::Memory* marks,
                  ScopedSettings& scoped)
      : scoped_(scoped), scratch_("", false, {}), marks_(marks, {}, scratch_) {
    for (const auto& [name, requested] : plan) settings_[name] = scoped_.knobs.plan(requested, devices);
    scoped_.apply(settings_[""]);
  }

  double steer() override {
    marks_.collect();
    if (++looks_ % 100 == 0) scratch_.commit({});
    const std::vector<std::string> open = marks_.open_names();
    const auto planned = std::ranges::find_if(open, [&](const std::string& name) { return settings_.contains(name); });
    const std::string phase = planned == open.end() ? "" : *planned;
    if (std::exchange(phase_, phase) != phase) scoped_.apply(settings_[phase]);
    return 0.01;
  }

 private:
  ScopedSettings& scoped_;
  RecordingWriter scratch_;
  MarkCollector marks_;
  std::map<std::string, std::vector<Setting>> settings_;
  std::string phase_;
  long looks_ = 0;
};

}  // namespace

std::jthread steer_in_background(Controller& controller, std::function<void(const Error&)> failed) {
  return std::jthread([&controller, failed = std::move(failed)](const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any never;
    std::unique_lock lock(mutex);
    try {
      for (double wait_s = 0.01; !stop.stop_requested(); wait_s = controller.steer())
        never.wait_for(lock, stop, std::chrono::duration<double>(wait_s), [] { return false; });
    } catch (const Error& error) {
      failed(error);
    }
  });
}

std::unique_ptr<Controller> steer_by_budget(double watts, const std::vector<Device>& devices, Discovery discovery,
                                            const LiveOptions& options, ScopedSettings& scoped) {
  return std::make_unique<BudgetController>(watts, devices, std::move(discovery), options, scoped);
}

PhasePlan read_phase_plan(const std::string& path, const Say& say) {
  constexpr double kShortestPhaseS = 0.25;  // a new cap takes tens of milliseconds to act
  LineReader lines(path);
  const nlohmann::json sweep = parse_json(lines.rest());
  if (!json_at(sweep, "/best").is_object())
    throw Error(lines.name() + " is not the result of a sweep", "make one with truewatt sweep --json FILE");
  const auto settings_in = [](const nlohmann::json& point) {
    return RequestedSettings{.power_w = json_number(point, "/power_limit_w"),
                             .clock_mhz = json_number(point, "/sm_clock_mhz"),
                             .memory_clock_mhz = json_number(point, "/memory_clock_mhz")};
  };
  PhasePlan plan{{"", settings_in(sweep["best"])}};
  for (const nlohmann::json& phase : json_at(sweep, "/phases")) {
    const double seconds = json_number(phase, "/best/duration_s").value_or(0);
    if (seconds >= kShortestPhaseS) {
      plan[json_string(phase, "/name")] = settings_in(json_at(phase, "/best"));
    } else {
      say(fmt::format("{} lasts only {}, which is too short for a setting of its own",
                      quote(json_string(phase, "/name")), format_duration(seconds)));
    }
  }
  return plan;
}

std::unique_ptr<Controller> steer_by_phase(const PhasePlan& plan, const std::vector<Device>& devices,
                                           const marks::Memory* marks, ScopedSettings& scoped) {
  return std::make_unique<PhaseController>(plan, devices, marks, scoped);
}

}  // namespace truewatt
