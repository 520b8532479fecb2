#include "analysis/cluster/rank_nodes.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "platform/host.hpp"
#include "report/ranking_report.hpp"

namespace truewatt {
namespace {

class Nodes final : public Command {
 public:
  Nodes() : Command("nodes", "Rank nodes by energy for like work and by throttling, over many jobs") {
    options.reads(options.texts("JOB", "", "Jobs' folders or recordings, or a folder of them", jobs_)).required = true;
    options.flag("--weights", "Print only the node weights, as slurm.conf has them", only_weights_);
    bind_selection(options, analysis_.selection);
    bind_json({OutputKind::kNodes});
    bind_force();
  }

  int act(const Words& /*tail_words*/) override {
    check_outputs();
    keep_freed_memory();
    const NodeRanking ranking = rank_nodes(jobs_, analysis_);
    deliver({{json_output, [&](std::ostream& out) { write_ranking_json(ranking, out); }}},
            only_weights_ ? render_slurm_weights(ranking) : render_ranking(ranking, style_for(stdout)));
    if (only_weights_) print(stderr, render_warnings(ranking.warnings, style_for(stderr)));
    return 0;
  }

 private:
  Words jobs_;
  bool only_weights_ = false;
  AnalysisOptions analysis_;
};

}  // namespace

std::unique_ptr<Command> nodes_command() { return std::make_unique<Nodes>(); }

}  // namespace truewatt
