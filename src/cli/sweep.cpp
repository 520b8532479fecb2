#include "experiment/sweep.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "report/sweep_report.hpp"

namespace truewatt {
namespace {

class Sweep final : public Command {
 public:
  Sweep()
      : Command("sweep", "Find the best cap, clock or parameter: truewatt sweep --power 200W:700W:100W -- CMD...",
                Tail::kAnywhere) {
    bind_sweep(options, sweep_);
    json_ = &bind_json({OutputKind::kSweep});
  }

  int act(const Words& words) override {
    check_outputs(sweep_.bench.live.record.output, sweep_.bench.live.record.force);
    const SweepResult result = run_sweep(sweep_, words, print_progress);
    deliver({{json_, [&](std::ostream& out) { write_sweep_json(result, out); }}},
            "\n" + render_sweep(result, style_for(stdout)));
    return result.whole.best && !result.bench.stopped ? 0 : kFailure;
  }

 private:
  SweepOptions sweep_;
  OutputFile* json_;
};

}  // namespace

std::unique_ptr<Command> sweep_command() { return std::make_unique<Sweep>(); }

}  // namespace truewatt
