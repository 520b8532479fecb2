#include "analysis/cluster/job_files.hpp"
#include <fmt/format.h>
#include <algorithm>
#include <filesystem>
#include <set>
#include "core/base/error.hpp"
#include "core/base/parallel.hpp"
#include "core/base/text.hpp"
#include "core/formats/host_list.hpp"
#include "importers/traces/otf2_trace.hpp"
#include "store/recording_reader.hpp"

namespace truewatt {
namespace {

/// The file is closed again, as a job may have more of them than a process may keep open.
RankFile look_into(const std::string& path) {
  try {
    const Measurement recording = open_recording(path, kForever);
    const LaunchInfo& launch = recording.host.launch;
    const double start = recording.axis.wall_origin_s.value_or(0);
    RankFile file{path,
                  launch.node.empty() ? recording.host.name : launch.node,
                  launch.rank.value_or(-1),
                  launch.ranks,
                  launch.restart,
                  launch.job,
                  launch.rank <= 0 || launch.node_list.size() < 200 ? launch.node_list : "",
                  {start, start + recording.command_time().value_or(Interval{}).end}};
    if (recording.complete) file.checksums = Checksums::kTrust;
    file.command = std::hash<std::string>{}(join(recording.command.value_or(CommandRun{}).arguments, "\n"));
    for (const Device& device : recording.devices) {
      // Other identities are unique only within a node.
      const bool is_sampled =
          std::ranges::any_of(recording.tracks, [&](auto& t) { return t.channel.device == device.id; });
      if (is_sampled && !device.identity.uuid.empty()) file.sampled_gpus.push_back(device.identity.uuid);
    }
    return file;
  } catch (const Error& error) {
    return {.path = path, .failure = KeptError{error.what(), error.remedy()}};
  }
}

/// A node whose clock is wrong seems to have run at another time. Without a job id, it is known by filling a gap: it
/// has the ranks that the job lacks, and the same command.
void take_in_late_nodes(std::vector<RankFile>& kept, std::vector<RankFile>& others, JobFiles& job) {
  const RankFile latest = kept.front();
  std::set<std::string> timely;
  std::set<std::pair<int, int>> places;
  for (const RankFile& file : kept) {
    timely.insert(file.node);
    places.emplace(file.rank, file.restart);
  }
  // If any is left over, the folder has been used before, and they may all be from then.
  const bool all_fit = std::ranges::all_of(others, [&](const RankFile& file) {
    return file.job.empty() && latest.job.empty() && file.ranks == latest.ranks && file.rank >= 0 &&
           file.rank < file.ranks && file.command == latest.command && file.restart <= latest.restart &&
           !timely.contains(file.node) && places.emplace(file.rank, file.restart).second;
  });
  if (others.empty() || !all_fit) return;
  std::set<std::string> taken;
  for (RankFile& file : std::exchange(others, {})) taken.insert(kept.emplace_back(std::move(file)).node);
  job.has_every_file = false;  // nothing proves it
  job.warnings.push_back(
      {WarningCode::kClockError, describe_some({taken.begin(), taken.end()}),
       "by its clock it ran at another time, but it has the ranks that the job lacks, and so is counted",
       "set its clock; or if its files are from an earlier job, give each job a folder of its own"});
}

/// A folder that is used again may still hold recordings from nodes that the latest job did not run on. Returns those.
std::vector<RankFile> keep_latest_job(std::vector<RankFile>& files, JobFiles& job) {
  constexpr double kClockSlackS = 1;
  constexpr double kLongestRestartS = 1800;
  std::ranges::sort(files, std::greater{}, [](const RankFile& file) { return file.wall.end; });
  const RankFile latest = files.front();
  double began = latest.wall.start;
  int restart = latest.restart;
  std::set<std::tuple<std::string, int, int>> seen;
  std::set<std::pair<int, int>> places;
  std::vector<RankFile> kept;
  std::vector<RankFile> earlier;
  for (RankFile& file : files) {
    // Users choose torchrun's id, and may use it again. Then the ranks are taken, or too many.
    const bool is_same =
        !file.job.empty() && file.job == latest.job &&
        (file.rank < 0 ||
         (!places.contains({file.rank, file.restart}) &&
          (file.restart < latest.restart || (file.restart == latest.restart && file.ranks == latest.ranks))));
    const double slack_s = file.restart < restart                                 ? kLongestRestartS
                           : file.job == latest.job && file.ranks == latest.ranks ? kClockSlackS
                                                                                  : 0;
    const bool meets = file.wall.end + slack_s >= began;
    if ((is_same || meets) && (file.rank < 0 || seen.emplace(file.node, file.rank, file.restart).second)) {
      if (file.job == latest.job) places.emplace(file.rank, file.restart);
      restart = std::min(restart, file.restart);
      began = std::min(began, file.wall.start);
      kept.push_back(std::move(file));
    } else {
      earlier.push_back(std::move(file));
    }
  }
  take_in_late_nodes(kept, earlier, job);
  files = std::move(kept);
  return earlier;
}

/// Only the stale files of a folder can be left out with no more than a warning.
void account_for(const std::vector<RankFile>& earlier, const std::vector<RankFile>& kept,
                 const std::vector<std::string>& paths, JobFiles& job) {
  if (earlier.empty()) return;
  for (const std::string& path : paths) {
    const auto is_from_it = [&](const RankFile& file) {
      return file.path == path || file.path.starts_with(path.ends_with('/') ? path : path + "/");
    };
    if (std::ranges::any_of(earlier, is_from_it) && std::ranges::none_of(kept, is_from_it))
      throw Error(
          fmt::format("{} is not of the same job as {}, or is a copy", printable(path), printable(kept.front().path)),
          "analyze each job on its own");
  }
  std::vector<std::string> names;
  for (const RankFile& file : earlier) names.push_back(std::filesystem::path(file.path).filename());
  std::ranges::sort(names, comes_before);
  job.has_every_file = job.has_every_file && kept.front().ranks > 0;  // else nothing tells what belongs to it
  job.warnings.push_back({WarningCode::kMissingNodes, describe_some(names),
                          "left out, as they are copies or ended before the latest job here began",
                          "give each job a folder of its own"});
}

void find_missing(const std::vector<RankFile>& files, JobFiles& job) {
  std::vector<bool> found(std::max(std::ranges::max_element(files, {}, &RankFile::ranks)->ranks, 0));
  std::set<std::string> nodes;
  for (const RankFile& file : files) {
    if (file.rank >= 0 && file.rank < std::ssize(found)) found[file.rank] = true;
    nodes.insert(file.node);
  }
  for (std::size_t rank = 0; rank < found.size(); ++rank) {
    if (!found[rank]) job.missing_ranks.push_back(static_cast<int>(rank));
  }
  if (!found.empty() && std::find(found.begin(), found.end(), false) == found.end()) return;
  const std::string& list =
      std::ranges::max_element(files, {}, [](auto& file) { return file.node_list.size(); })->node_list;
  std::ranges::copy_if(expand_host_list(list), std::back_inserter(job.missing_nodes),
                       [&](auto& node) { return !nodes.contains(node); });
}

void find_missing_of_each_job(const std::vector<RankFile>& files, JobFiles& job) {
  std::map<std::string, std::vector<RankFile>> by_job;
  for (const RankFile& file : files) by_job[file.job].push_back(file);
  std::vector<std::string> ids;
  for (const auto& [id, own] : by_job) {
    find_missing(own, job);
    ids.push_back(id);
  }
  if (ids.size() < 2) return;
  std::ranges::sort(job.missing_ranks);
  job.warnings.push_back({WarningCode::kNotAlike, "",
                          "the jobs " + describe_some(ids) + " ran at the same time, and are added up as one",
                          "give each job a folder of its own"});
}

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

void drop_unreadable(std::vector<RankFile>& files, JobFiles& job) {
  const std::optional<KeptError> first_failure = files.front().failure;
  for (const RankFile& file : files) {
    if (file.failure)
      job.warnings.push_back({WarningCode::kIncomplete, "", file.failure->cause, "the total leaves it out"});
  }
  job.has_every_file = std::erase_if(files, [](const RankFile& file) { return file.failure.has_value(); }) == 0;
  if (files.empty() && first_failure) throw Error(first_failure->cause, first_failure->remedy);
}

}  // namespace

std::vector<std::string> files_in(const std::string& folder, std::string_view extension) {
  std::vector<std::string> paths;
  std::error_code failure;
  for (std::filesystem::directory_iterator entry(folder, failure), end; !failure && entry != end;
       entry.increment(failure)) {
    if (entry->path().extension() == extension) paths.push_back(entry->path());
  }
  if (failure)
    throw Error(fmt::format("cannot read {}: {}", printable(folder), failure.message()), "check its permissions");
  std::ranges::sort(paths, comes_before);
  return paths;
}

std::vector<std::string> recordings_in(const std::string& folder) { return files_in(folder, ".twr"); }

bool is_job(const std::vector<std::string>& paths) {
  if (std::ranges::all_of(paths, [](auto& path) { return is_folder(path) && otf2_anchor_at(path).empty(); }))
    return true;
  return paths.size() > 1 && std::ranges::all_of(paths, looks_like_recording) && look_into(paths.front()).rank >= 0;
}

std::vector<RankFile> look_into_all(const std::vector<std::string>& recordings) {
  constexpr std::size_t kMostThreads = 16;
  std::vector<RankFile> files(recordings.size());
  in_parallel(files.size(), kMostThreads, [&](std::size_t i) { files[i] = look_into(recordings[i]); });
  return files;
}

JobFiles sort_into_job(std::vector<RankFile> files, const std::vector<std::string>& paths) {
  JobFiles job;
  drop_unreadable(files, job);
  const std::vector<RankFile> earlier = keep_latest_job(files, job);
  account_for(earlier, files, paths, job);
  find_missing_of_each_job(files, job);
  std::ranges::sort(files, [](const RankFile& a, const RankFile& b) {
    return a.node != b.node ? comes_before(a.node, b.node)
                            : std::pair(a.restart, a.rank) < std::pair(b.restart, b.rank);
  });
  std::map<std::string, std::string> node_of_gpu;
  for (const RankFile& file : files) {
    if (job.nodes.empty() || job.nodes.back().name != file.node) job.nodes.push_back({file.node});
    job.nodes.back().paths.emplace_back(file.path, file.checksums);
    for (const std::string& uuid : file.sampled_gpus) {
      const std::string& first = node_of_gpu.try_emplace(uuid, file.node).first->second;
      if (first != file.node) job.nodes.back().counted_on[uuid] = first;
    }
  }
  return job;
}

JobFiles find_job(const std::vector<std::string>& paths) {
  std::vector<std::string> all;
  for (const std::string& path : paths)
    std::ranges::move(is_folder(path) ? recordings_in(path) : std::vector{path}, std::back_inserter(all));
  if (all.empty())
    throw Error(printable(paths.front()) + " is a folder with no recordings in it",
                files_in(paths.front(), kSummaryExtension).empty()
                    ? "give a file, or the folder of truewatt run -o DIR/"
                    : "it has summaries, which truewatt analyze --merge adds up");
  return sort_into_job(look_into_all(all), paths);
}

}  // namespace truewatt
