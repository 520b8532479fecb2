#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "core/base/text.hpp"
#include "core/formats/host_list.hpp"
#include "experiment/demo_job.hpp"
#include "live/setup.hpp"
#include "platform/screen_size.hpp"
#include "report/plot/demo_text.hpp"
#include "report/plot/text_chart.hpp"

namespace truewatt {
namespace {

/// The devices that `run` would read. None if their driver is too slow to say.
Words devices_of_this_machine() {
  constexpr double kPatienceS = 5;
  Words ids;
  try {
    if (const auto found = open_sensors({}, [](double waited_s) { return waited_s < kPatienceS; })) {
      for (const Device* device : found->devices()) ids.push_back(printable(device->id));
    }
  } catch (const Error&) {
    return {};  // truewatt sensors, to which the demo then points, tells why
  }
  return ids;
}

class Demo final : public Command {
 public:
  Demo() : Command("demo", "See what truewatt does, on a simulated GPU whose true energy is known") {
    options.text("-o,--output", "FILE", "Keep the simulated readings as a recording", plan_.record.output);
    options.flag("--force", "Replace an existing recording", plan_.record.force);
    options.text("--simulate", "PRESET", "The card to simulate; by default h100", plan_.preset);
    options.count("--seed", "Play another random job; by default 1", 1, 1'000'000'000, plan_.seed);
  }

  int act(const Words& /*tail_words*/) override {
    if (plan_.preset.empty()) throw UsageError("--simulate needs a preset", "name one, such as h100");
    check_outputs(plan_.record.output, plan_.record.force);
    const Style style = style_for(stdout);
    const std::size_t width = screen_size().columns;
    print(stdout, render_demo(run_demo_job(plan_), width, style));
    print(stdout, next_steps(width, style));
    return 0;
  }

 private:
  [[nodiscard]] std::string next_steps(std::size_t width, const Style& style) const {
    const Words devices = devices_of_this_machine();
    std::vector<std::pair<std::string, std::string>> steps;
    if (devices.empty()) {
      steps = {{"truewatt sensors", "see why, and what would help"},
               {"truewatt analyze nvidia-smi.csv", "use a log from another machine"}};
    } else {
      steps = {{"truewatt run -- truewatt load --busy 3s", "measure it for real"},
               {"truewatt run -- python train.py", "measure a command of your own"}};
    }
    const bool is_kept = !plan_.record.output.empty();
    if (!is_kept) steps.emplace_back("truewatt demo -o demo.twr", "keep this simulated run");
    const std::string file = is_kept ? shell_word(plan_.record.output) : "demo.twr";
    steps.emplace_back("truewatt report " + file, "explore it in a browser");
    std::size_t longest = 0;
    for (const auto& step : steps) longest = std::max(longest, columns_of(step.first));
    std::string text =
        "\n" +
        style.bold(devices.empty() ? "No power sensor could be read on this machine. Next:"
                                   : "This machine has sensors for " + describe_some(devices, 3) + ". Next:") +
        "\n";
    for (const auto& [command, why] : steps) {
      const bool fits = longest + why.size() + 6 <= width;
      text += "  " + (fits ? padded_to_columns(command, longest) + style.dim("  # " + why) : command) + "\n";
    }
    return text;
  }

  DemoPlan plan_;
};

}  // namespace

std::unique_ptr<Command> demo_command() { return std::make_unique<Demo>(); }

}  // namespace truewatt
