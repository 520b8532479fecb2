#include "experiment/bench.hpp"

#include <fmt/format.h>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/measuring/history_note.hpp"
#include "cli/measuring/killed_runs.hpp"
#include "report/bench_report.hpp"

namespace truewatt {
namespace {

class BenchCommand final : public Command {
 public:
  BenchCommand()
      : Command("bench", "Repeat commands or drive a server, for energy per iteration or token", Tail::kAnywhere) {
    bind_bench(options, bench_);
    history_.bind(options);
    bind_json({OutputKind::kBench});
    markdown_ =
        &bind_output("--markdown", "FILE", "Write the figures and the audit as Markdown", {OutputKind::kMarkdown});
    bind_verbose();
    const Options::Section section(options, "Caps, clocks and modes");
    bind_settings(options, bench_.live.requested);
    bind_mig(options, [&](MigRequest layout) { bench_.layouts = {std::move(layout)}; });
  }

  int act(const Words& words) override {
    const auto commands = commands_of(words, bench_);
    check_outputs(bench_.live.record.output, bench_.live.record.force);
    history_.begin(RunKind::kBench, words, bench_.live.record.output);
    print(stderr, describe_killed_runs(Killed::kNew));
    bench_.show_step = print_step;
    Bench bench(bench_, words, print_progress);
    const BenchResult result = bench.conduct([&] {
      std::vector<int> subjects;
      for (auto& workload : bench.workloads(commands)) subjects.push_back(bench.add(std::move(workload)));
      print_progress(
          fmt::format("the trials should take about {:.0f} s, after the warm-up",
                      static_cast<double>(subjects.size() * bench_.protocol.trials) * (bench_.trial_s() + 1)));
      bench.warm_up(subjects);
      bench.run_trials(subjects);
    });
    history_.add(result);
    deliver({{json_output, [&](std::ostream& out) { write_bench_json(result, out); }},
             {markdown_, [&](std::ostream& out) { out << render_bench_markdown(result); }}},
            "\n" + render_bench(result, style(stdout)));
    const bool has_figures =
        std::ranges::all_of(result.benchmarks, [](auto& one) { return one.per_iteration.has_value(); });
    return has_figures && !result.stopped && !bench.has_failed() ? 0 : kFailure;
  }

 private:
  BenchOptions bench_;
  HistoryNote history_;
  OutputFile* markdown_;
};

}  // namespace

std::unique_ptr<Command> bench_command() { return std::make_unique<BenchCommand>(); }

}  // namespace truewatt
