#include "sensors/slurm_job.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/formats/host_list.hpp"
#include "platform/host.hpp"

namespace truewatt {
namespace {

using Terms = std::map<std::string, std::string>;

int count_in(const std::string& text) { return static_cast<int>(std::clamp(parse_number(text).value_or(0), 0.0, 1e6)); }

/// The terms of slurm.conf that hold for this node, with their keys in lower case.
Terms terms_for(const std::filesystem::path& file, const std::string& node) {
  Terms all;
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    Terms terms;
    for (const std::string& word : words_of(line.substr(0, line.find('#')))) {
      if (const std::size_t equals = word.find('='); equals != std::string::npos)
        terms[lower(word.substr(0, equals))] = word.substr(equals + 1);
    }
    const bool is_of_others = terms.contains("nodename") && lower(terms["nodename"]) != "default" &&
                              std::ranges::count(expand_host_list(terms["nodename"]), node) == 0;
    if (is_of_others) continue;
    terms.merge(all);
    all = std::move(terms);
  }
  return all;
}

int reserved_cpus(Terms& node) {
  int listed = 0;
  for (const std::string& range : split(node["cpuspeclist"], ',')) {
    const std::vector<std::string> ends = split(range, '-');
    if (!range.empty()) listed += count_in(ends.back()) - count_in(ends.front()) + 1;
  }
  return listed + count_in(node["corespeccount"]) * std::max(count_in(node["threadspercore"]), 1);
}

}  // namespace

int entry_of_this_node(const char* variable) {
  int node = count_in(environment("SLURM_NODEID").value_or(""));
  for (const std::string& entry : split(environment(variable).value_or(""), ',')) {
    const auto count = leading_number(entry);
    if (!count) break;
    const auto times = count->rest.starts_with("(x") ? leading_number(count->rest.substr(2)) : std::nullopt;
    node -= times ? static_cast<int>(std::clamp(times->number, 1.0, 1e6)) : 1;
    if (node < 0) return static_cast<int>(std::clamp(count->number, 0.0, 1e6));
  }
  return 0;
}

std::optional<SlurmShare> slurm_share() {
  if (!environment("SLURM_JOB_ID")) return std::nullopt;
  const std::filesystem::path file = environment("SLURM_CONF").value_or(host_path("etc/slurm/slurm.conf"));
  const auto name = environment("SLURMD_NODENAME");
  Terms node = terms_for(file, name.value_or(""));

  SlurmShare share{std::max(count_in(environment("SLURM_CPUS_ON_NODE").value_or("")),
                            entry_of_this_node("SLURM_JOB_CPUS_PER_NODE"))};
  // A task's own affinity says only how it was bound, so it is the last resort.
  cpu_set_t allowed;
  const int cpus =
      share.cpus > 0 || ::sched_getaffinity(0, sizeof allowed, &allowed) != 0 ? share.cpus : CPU_COUNT(&allowed);
  share.has_all_cores =
      environment("SLURM_JOB_EXCLUSIVE") == "NODE" || cpus + reserved_cpus(node) >= ::sysconf(_SC_NPROCESSORS_ONLN);

  // For a job without GPUs, Slurm unsets these rather than leaving them empty.
  const auto variables = {"SLURM_JOB_GPUS",       "SLURM_STEP_GPUS",      "SLURM_GPUS_ON_NODE",
                          "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"};
  share.has_no_gpus =
      name && contains(lower(node["gres"]), "gpu") &&
      std::ranges::none_of(variables, [](const char* variable) { return environment(variable).has_value(); });
  return share;
}

}  // namespace truewatt
