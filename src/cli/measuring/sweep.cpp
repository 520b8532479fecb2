#include "experiment/sweep.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/measuring/killed_runs.hpp"
#include "report/sweep_report.hpp"

namespace truewatt {
namespace {

class Sweep final : public Command {
 public:
  Sweep() : Command("sweep", "Find the best cap, clock or parameter", Tail::kAnywhere) {
    bind_sweep(options, sweep_);
    bind_json({OutputKind::kSweep});
  }

  int act(const Words& words) override {
    check_outputs(sweep_.bench.live.record.output, sweep_.bench.live.record.force);
    print(stderr, describe_killed_runs(Killed::kNew));
    sweep_.bench.show_step = print_step;
    const SweepOutcome outcome = run_sweep(sweep_, words, print_progress);
    const SweepResult& result = outcome.result;
    deliver({{json_output, [&](std::ostream& out) { write_sweep_json(result, out); }}},
            "\n" + render_sweep(result, style_for(stdout)));
    return result.whole.best && !result.bench.stopped && !outcome.has_failed ? 0 : kFailure;
  }

 private:
  SweepOptions sweep_;
};

}  // namespace

std::unique_ptr<Command> sweep_command() { return std::make_unique<Sweep>(); }

}  // namespace truewatt
