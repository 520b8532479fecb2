#include "analysis/cluster/node_summary.hpp"
#include "analysis/cluster/join_ranks.hpp"
#include "analysis/cluster/rank_times.hpp"
#include "analysis/input/input.hpp"
#include "analysis/measurement_analysis.hpp"
#include "core/base/error.hpp"

namespace truewatt {

NodeSummary summarize_node(const NodeFiles& files, const InputOptions& input, const AnalysisOptions& options,
                           const SharedModels& models) {
  try {
    JoinedNode joined = join_ranks(files);
    if (joined.measurement.tracks.empty())
      throw Error("the recordings of the ranks that sampled its sensors are not there", "copy the whole folder");
    choose_channels_and_models(joined.measurement, input);
    models.apply(joined.measurement);
    Result result = analyze_measurement(joined.measurement, options);
    const bool cut_off = result.command && !result.command->exit_status;
    NodeResult node{files.name, result.complete, cut_off, false, 0, result.window.length(), result.total, joined.clock};
    node.ranks = std::move(joined.ranks);
    add_rank_times(std::move(joined.measurement), joined.parts, result, options, node);
    return {std::move(result), std::move(node)};
  } catch (const UsageError&) {
    throw;
  } catch (const Error& error) {
    return {.failure = KeptError{error.what(), error.remedy()}};
  }
}

}  // namespace truewatt
