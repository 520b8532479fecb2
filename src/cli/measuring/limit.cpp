#include <fmt/format.h>
#include <thread>
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/measuring/killed_runs.hpp"
#include "control/gpu_reset.hpp"
#include "core/base/text.hpp"
#include "platform/process/child.hpp"
#include "record/marks/hooks.hpp"
#include "record/marks/mark_memory.hpp"
#include "report/json/json_writer.hpp"
#include "tune/live/controller.hpp"

namespace truewatt {
namespace {

class Limit final : public Command {
 public:
  Limit() : Command("limit", "Hold caps or clocks while a command runs", Tail::kAnywhere) {
    options.list("--gpu", "N,...",
                 "Only these GPUs, by index or UUID; by default all that the command can see and nothing else is using",
                 live_.selection.gpus);
    bind_settings(options, live_.requested);
    bind_mig(options, [&](MigRequest layout) { layout_ = std::move(layout); });
    options
        .parsed("--budget", "W", "Move the GPUs' caps so that together they draw this much",
                [&](const std::string& text) { budget_w_ = parse_power(text, "--budget"); })
        .excludes = "--power";
    options
        .reads(options.text("--plan", "FILE",
                            "Follow the command's regions with the best settings from this JSON of a sweep",
                            plan_file_))
        .excludes = "--budget";
    options.flag("--dry-run", "Show what would be changed", dry_run_);
    options.flag("--keep", "Leave the settings in place afterwards; then no command is needed", keep_);
    bind_json({OutputKind::kLimit});
    bind_force();
  }

  int act(const Words& command) override {
    const bool is_steered = budget_w_ || !plan_file_.empty();
    if (!live_.requested.any() && !is_steered && !layout_)
      throw UsageError("there is nothing to set", "give --power, --clock or another setting");
    if (is_steered && keep_) throw UsageError("--budget and --plan last only while a command runs", "leave out --keep");
    if (command.empty() && !keep_ && !dry_run_)
      throw UsageError("there is no command to hold the settings for",
                       "write it after --, or add --keep to leave them in place");
    check_outputs();
    const PhasePlan plan = plan_file_.empty() ? PhasePlan{} : read_phase_plan(plan_file_, print_progress);
    MarkMemory marks;
    if (!plan.empty()) marks.offer_to_children(), offer_hooks({});
    std::optional<Child> child;
    if (!command.empty() && !dry_run_) child.emplace(command);
    std::optional<ScopedSettings> scoped;
    if (!dry_run_) scoped.emplace(true, print_progress);
    marks.serve_children();
    live_.sensors.may_sleep = false;
    std::optional<Discovery> discovery = open_sensors(live_, [](double) { return Child::pending_stop() == 0; });
    if (!discovery) return 128 + Child::pending_stop();
    std::vector<Device> devices = devices_to_set(*discovery, live_.selection);
    if (layout_) {
      require_known_gpus(*discovery, live_.selection);  // and a GPU that is in use is refused, not left out
    } else if (live_.requested.any_for_gpus() || is_steered) {
      spare_busy_gpus(devices, *discovery, live_, print_progress);
    }
    Knobs knobs;
    const std::vector<Setting> settings = knobs.plan(live_.requested, devices);
    const std::string changes = describe_layouts(devices, knobs) + describe(settings, knobs);
    if (!scoped) return show_plan(changes, plan, devices, knobs);

    if (layout_) {
      const std::string visible = scoped->apply(*layout_, devices);
      if (child) child->set_variable("CUDA_VISIBLE_DEVICES", visible);
    }
    scoped->apply(settings);
    print(stderr, changes);
    const std::unique_ptr<Controller> controller =
        budget_w_      ? steer_by_budget(*budget_w_, devices, std::move(*discovery), live_, *scoped)
        : plan.empty() ? nullptr
                       : steer_by_phase(plan, devices, marks.get(), *scoped);
    if (keep_) scoped->keep();
    const int status = child ? run_held(*child, controller.get()) : 0;
    scoped->release();
    write_json();
    return status;
  }

 private:
  static int run_held(Child& child, Controller* controller) {
    if (const int signal = Child::pending_stop()) return 128 + signal;
    try {
      child.start();
    } catch (const ExecError& error) {
      print_error(error);
      return error.status;
    }
    const std::jthread steerer = controller != nullptr ? steer_in_background(*controller, print_error) : std::jthread();
    return child.wait().status;
  }

  std::string describe(const std::vector<Setting>& settings, Knobs& knobs) {
    std::string text;
    for (const Setting& setting : settings) {
      Setting earlier = setting;
      earlier.value = knobs.read(setting);
      changes_.emplace_back(earlier, setting.value);
      text += fmt::format("{}: {} {} -> {}\n", printable(setting.device), name_of(setting.knob),
                          is_lock(setting.knob) ? "(cannot be read)" : earlier.value_text(), setting.value_text());
    }
    return text;
  }

  std::string describe_layouts(const std::vector<Device>& devices, Knobs& knobs) {
    if (!layout_) return "";
    std::string text;
    for (MigGpu& gpu : mig_gpus(knobs, devices)) {
      if (dry_run_) gpu.check(*layout_);
      const auto& earlier = earlier_layouts_.emplace_back(gpu.device(), gpu.read().text());
      text += fmt::format("{}: MIG layout {} -> {}\n", printable(gpu.device()), earlier.second, layout_->text());
    }
    return text;
  }

  int show_plan(std::string text, const PhasePlan& plan, const std::vector<Device>& devices, Knobs& knobs) {
    for (const auto& [phase, requested] : plan)
      text += (phase.empty() ? "outside the phases" : "in " + quote(phase)) + ":\n" +
              describe(knobs.plan(requested, devices), knobs);
    if (budget_w_) text += fmt::format("the GPUs' caps would share {:g} W\n", *budget_w_);
    write_json();
    if (!json_output->is_standard_output())
      print(stdout, text + (keep_ ? "These would stay.\n" : "All would be put back when the command ends.\n"));
    return 0;
  }

  void write_json() const {
    json_output->write([&](std::ostream& out) {
      JsonWriter json(out);
      json.object("", [&] {
        json.text("schema", "truewatt.limit/1");
        json.flag("applied", !dry_run_);
        json.flag("kept", keep_);
        json.objects("settings", changes_, [&](const auto& change) {
          json.text("device", change.first.device);
          json.text("setting", name_of(change.first.knob));
          json.number("before", is_lock(change.first.knob) ? std::nullopt : std::optional(change.first.value));
          json.number("value", change.second);
        });
        if (!layout_) return;
        json.objects("mig", earlier_layouts_, [&](const auto& earlier) {
          json.text("device", earlier.first);
          json.text("before", earlier.second);
          json.text("value", layout_->text());
        });
      });
    });
  }

  LiveOptions live_;
  std::optional<MigRequest> layout_;
  std::vector<std::pair<std::string, std::string>> earlier_layouts_;  // by device
  std::optional<double> budget_w_;
  std::string plan_file_;
  bool dry_run_ = false;
  bool keep_ = false;
  std::vector<std::pair<Setting, double>> changes_;
};

class Restore final : public Command {
 public:
  Restore() : Command("restore", "Put back the settings that a killed truewatt has left, and find its readings") {
    options.parsed("--reset", "GPU", "First reset this GPU, given by index or UUID, unless a process is using it",
                   [&](const std::string& gpu) { to_reset_ = gpu; });
    bind_json({OutputKind::kRestore});
    bind_force();
  }

  int act(const Words& /*tail_words*/) override {
    check_outputs();
    std::FILE* const text = json_output->is_standard_output() ? stderr : stdout;
    const Say say = [&](const std::string& line) { print(text, line + "\n"); };
    const std::string reset = to_reset_ ? reset_gpu(*to_reset_, say) : "";
    const Restored restored = restore_abandoned(say);
    if (restored.in_use > 0)
      print(text, fmt::format("{} device(s) are held by a running truewatt, and are left alone.\n", restored.in_use));
    if (restored.devices + restored.in_use == 0 && !to_reset_) print(text, "There is nothing to restore.\n");
    print(text, describe_killed_runs(Killed::kAll));
    json_output->write([&](std::ostream& out) {
      JsonWriter json(out);
      json.object("", [&] {
        json.text("schema", "truewatt.restore/1");
        json.number("restored", restored.devices);
        json.number("in_use", restored.in_use);
        if (to_reset_) json.text("reset", reset);
      });
    });
    return 0;
  }

 private:
  std::optional<std::string> to_reset_;
};

}  // namespace

std::unique_ptr<Command> limit_command() { return std::make_unique<Limit>(); }
std::unique_ptr<Command> restore_command() { return std::make_unique<Restore>(); }

}  // namespace truewatt
