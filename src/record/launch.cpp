#include "record/launch.hpp"
#include <fmt/format.h>
#include <sys/timex.h>
#include <algorithm>
#include <array>
#include <cctype>
#include "core/base/text.hpp"
#include "platform/host.hpp"
#include "sensors/slurm_job.hpp"

namespace truewatt {
namespace {

struct Launcher {
  const char* name;
  const char* sign;  ///< a variable that it sets besides the rank
  const char* rank;
  const char* ranks;
  const char* ranks_here;
  const char* job;
  bool is_slurm_step = false;
};

// The innermost first: a rank inherits stale variables from whatever started its launcher.
constexpr auto kLaunchers = std::to_array<Launcher>({
    {"torchrun", "LOCAL_RANK", "RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "TORCHELASTIC_RUN_ID"},
    {"openmpi", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE",
     "PMIX_NAMESPACE"},
    {"pals", "PALS_RANKID", "PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_SIZE", "PALS_APID"},
    {"mpich", "MPI_LOCALRANKID", "PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS", ""},
    {"srun", "SLURM_PROCID", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "", "", true},
    {"pmi", "PMI_RANK", "PMI_RANK", "PMI_SIZE", "", ""},
});

std::string text_from(const char* variable) { return environment(variable).value_or(""); }

std::optional<int> count_from(const char* variable) {
  const auto number = parse_number(text_from(variable));
  return number && *number >= 0 && *number < 1e8 ? std::optional(static_cast<int>(*number)) : std::nullopt;
}

void add_slurm_step(LaunchInfo& launch) {
  launch.job = text_from("SLURM_JOB_ID") + "." + text_from("SLURM_STEP_ID");
  launch.node_list = text_from("SLURM_STEP_NODELIST");
  launch.ranks_here = entry_of_this_node("SLURM_STEP_TASKS_PER_NODE");
  // A batch script is rank 0 of nothing, whatever the job's number of tasks.
  if (launch.ranks == 0 && (launch.rank > 0 || count_from("SLURM_STEP_ID")))
    launch.ranks = count_from("SLURM_NTASKS").value_or(0);
}

}  // namespace

LaunchInfo detect_launch() {
  LaunchInfo launch{"none"};
  if (text_from("SLURM_SCRIPT_CONTEXT") == "prolog_slurmd") {
    launch = {.launcher = "slurm-prolog",
              .job = text_from("SLURM_JOB_ID"),
              .node_list = environment("SLURM_JOB_NODELIST").value_or(text_from("SLURM_NODELIST"))};
  } else if (const auto* found =
                 std::ranges::find_if(kLaunchers, [](auto& l) { return environment(l.sign) && count_from(l.rank); });
             found != kLaunchers.end()) {
    launch = {.launcher = found->name,
              .rank = count_from(found->rank),
              .ranks = count_from(found->ranks).value_or(0),
              .ranks_here = count_from(found->ranks_here).value_or(0),
              .job = text_from(found->job),
              .restart = count_from("TORCHELASTIC_RESTART_COUNT").value_or(0)};
    if (found->is_slurm_step) add_slurm_step(launch);
  }
  if (launch.job == "none") launch.job.clear();  // torchrun without --rdzv-id
  if (!launch.node_list.empty()) launch.node = text_from("SLURMD_NODENAME");
  if (launch.node.empty()) launch.node = host_name();
  if (const auto share = slurm_share(); share && !share->has_all_cores) launch.job_cpus = share->cpus;
  return launch;
}

std::string file_name_of(const LaunchInfo& launch) {
  std::string name = launch.node.substr(0, 200);
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '.'; }, '_');
  if (launch.rank) name += fmt::format(".rank{}", *launch.rank);
  return name + (launch.restart > 0 ? fmt::format(".restart{}.twr", launch.restart) : ".twr");
}

std::optional<double> kernel_clock_error_s() {
  timex clock{};
  const int state = ::adjtimex(&clock);
  return state >= 0 && state != TIME_ERROR ? std::optional(static_cast<double>(clock.maxerror) * 1e-6) : std::nullopt;
}

}  // namespace truewatt
