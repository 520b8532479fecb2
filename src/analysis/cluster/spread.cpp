#include "analysis/cluster/spread.hpp"
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <algorithm>
#include <filesystem>
#include <set>
#include "analysis/cluster/cluster.hpp"
#include "analysis/cluster/summary_file.hpp"
#include "core/base/error.hpp"
#include "core/base/parallel.hpp"
#include "core/base/text.hpp"
#include "core/formats/host_list.hpp"
#include "platform/descriptor.hpp"

namespace truewatt {
namespace {

constexpr std::size_t kMostFitsAtOnce = 32;

std::string bare_name(const std::string& path) { return std::filesystem::path(path).filename(); }

/// "n1" for "DIR/n1.rank4.restart2.twr" and for "DIR/n1.tws". Going by names spares each rank opening all files.
std::string node_in_name(const std::string& path) {
  std::string name = std::filesystem::path(path).stem();
  for (const std::string_view ending : {".restart", ".rank"}) {
    const std::size_t digits = name.find_last_not_of("0123456789") + 1;
    if (digits < name.size() && std::string_view(name).substr(0, digits).ends_with(ending))
      name.resize(digits - ending.size());
  }
  return name;
}

std::vector<std::string> bare_names(const NodeFiles& node) {
  std::vector<std::string> names;
  for (const auto& [path, checksums] : node.paths) names.push_back(bare_name(path));
  return names;
}

bool is_directory_at(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

/// Paths by the name of their node.
using NamedRecordings = std::map<std::string, std::vector<std::string>, decltype(&comes_before)>;

NamedRecordings recordings_by_node(const std::vector<std::string>& folders) {
  NamedRecordings all(&comes_before);
  for (const std::string& folder : folders) {
    for (std::string& path : recordings_in(folder)) all[node_in_name(path)].push_back(std::move(path));
  }
  return all;
}

/// Whether it was made from just these recordings, as they are now. A failure may have been a passing one.
bool is_current(const SummaryFile& summary, const std::vector<std::string>& recordings) {
  return std::ranges::none_of(summary.fits, [](auto& fit) { return fit.summary.failure.has_value(); }) &&
         std::ranges::equal(summary.sources, recordings, [&](const SummaryFile::Source& source, auto& path) {
           const bool may_grow = std::ranges::any_of(summary.fits, [](auto& fit) { return fit.summary.node.cut_off; });
           return !source.file.failure && source.file.path == bare_name(path) &&
                  has_stamp(path, source.stamp, may_grow);
         });
}

bool has_current_summary(const std::string& path, const std::string& options,
                         const std::vector<std::string>& recordings) try {
  return is_current(read_summary_file(path, options), recordings);
} catch (const Error&) {
  return false;
}

void fit_recordings(const std::vector<std::string>& recordings, const FileOptions& options, SummaryFile& summary) {
  // Stamped first, so that a change during the fit shows.
  for (const std::string& path : recordings) summary.sources.push_back({.stamp = stamp_of(path)});
  const std::vector<RankFile> files = look_into_all(recordings);
  for (std::size_t i = 0; i < files.size(); ++i) {
    summary.sources[i].file = files[i];
    summary.sources[i].file.path = bare_name(files[i].path);
  }
  if (std::ranges::all_of(files, [](const RankFile& file) { return file.failure.has_value(); })) return;
  for (const NodeFiles& node : sort_into_job(files, {}).nodes)
    summary.fits.push_back({bare_names(node), node.counted_on, summarize_node(node, options.input, options.analysis)});
}

/// Neighbouring ranks get neighbouring nodes, which under a launcher's usual layout are their own hosts.
std::vector<const NamedRecordings::value_type*> share_of_rank(const NamedRecordings& nodes, const LaunchInfo& launch) {
  const auto rank = static_cast<std::size_t>(launch.rank.value_or(0));
  const auto ranks = static_cast<std::size_t>(std::max(launch.ranks, 1));
  std::vector<const NamedRecordings::value_type*> share;
  std::size_t place = 0;
  for (const auto& node : nodes) {
    // A folder of one node is on its own disk, where no other host's rank can see it.
    if (nodes.size() == 1 || place++ * ranks / nodes.size() == rank) share.push_back(&node);
  }
  return share;
}

/// Makes the ranks of a host take turns, so that the later ones find the work done. Where it fails they do it again.
Descriptor lock_folder(const std::string& folder) {
  Descriptor lock(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  ::flock(lock.get(), LOCK_EX);
  return lock;
}

/// Takes what it can from summaries, and the rest from recordings.
class SummaryMerge {
 public:
  SummaryMerge(const std::vector<std::string>& folders, const FileOptions& options)
      : folders_(folders), options_(options), recordings_(recordings_by_node(folders)) {}

  Result run(const TellUser& tell) && {
    read_all();
    JobFiles job = sort_into_job(list_files(), folders_);
    check_count(job);
    std::vector<NodeSummary> summaries(job.nodes.size());
    std::vector<std::size_t> unfitted;
    std::vector<std::string> names;
    for (std::size_t i = 0; i < summaries.size(); ++i) {
      if (take_summary(job.nodes[i], summaries[i])) continue;
      unfitted.push_back(i);
      names.push_back(printable(job.nodes[i].name));
    }
    found_.clear();
    if (!unfitted.empty())
      tell(fmt::format("fitting {} of {} nodes here, as they have no current summary: {}", unfitted.size(),
                       summaries.size(), describe_some(names)));
    AnalysisOptions each = options_.analysis;
    each.one_thread = unfitted.size() >= std::thread::hardware_concurrency();
    in_parallel(unfitted.size(), kMostFitsAtOnce, [&](std::size_t i) {
      summaries[unfitted[i]] = summarize_node(job.nodes[unfitted[i]], options_.input, each);
    });
    return merge_nodes(folders_, std::move(job), std::move(summaries), options_.analysis);
  }

 private:
  struct Found {
    std::string path;
    SummaryFile summary;
    std::optional<KeptError> failure;
    const std::vector<std::string>* recordings = nullptr;  ///< of its node, if they are at hand
    bool is_usable = false;
  };

  void read_all() {
    constexpr std::size_t kMostThreads = 16;
    for (const std::string& folder : folders_) {
      for (std::string& path : files_in(folder, kSummaryExtension)) found_.push_back({std::move(path)});
    }
    if (found_.empty())
      throw Error(printable(folders_.front()) + " has no summaries",
                  "first run truewatt analyze --spread under srun or mpirun, and give the folder that it wrote to");
    const std::string options = describe_options(options_);
    in_parallel(found_.size(), kMostThreads, [&](std::size_t i) { read(found_[i], options); });
    // To fit a whole job here for a forgotten option would take hours.
    const std::optional<KeptError>& first = found_.front().failure;
    if (first && std::ranges::all_of(found_, [](const Found& one) { return one.failure.has_value(); }))
      throw Error(first->cause, first->remedy);
  }

  void read(Found& one, const std::string& options) const {
    if (const auto own = recordings_.find(node_in_name(one.path)); own != recordings_.end())
      one.recordings = &own->second;
    try {
      one.summary = read_summary_file(one.path, options);
      one.is_usable = one.recordings == nullptr || is_current(one.summary, *one.recordings);
    } catch (const Error& error) {
      one.failure = {error.what(), error.remedy()};
    }
  }

  /// What `look_into_all` would say of the job's recordings, in the same order.
  std::vector<RankFile> list_files() {
    std::vector<RankFile> files;
    for (Found& one : found_) {
      if (one.failure && one.recordings == nullptr) files.push_back({.path = one.path, .failure = one.failure});
      for (std::size_t i = 0; one.is_usable && i < one.summary.sources.size(); ++i) {
        RankFile file = std::move(one.summary.sources[i].file);
        file.path = one.recordings != nullptr ? (*one.recordings)[i]
                                              : std::filesystem::path(one.path).replace_filename(file.path).string();
        file.checksums = Checksums::kVerify;
        if (summary_of_.emplace(file.path, &one).second) files.push_back(std::move(file));
      }
    }
    std::vector<std::string> others;
    for (const auto& [node, paths] : recordings_)
      std::ranges::copy_if(paths, std::back_inserter(others), [&](auto& path) { return !summary_of_.contains(path); });
    std::ranges::move(look_into_all(others), std::back_inserter(files));
    std::ranges::stable_sort(files, comes_before, &RankFile::path);
    return files;
  }

  /// Recordings need not say how many nodes a job has, but each summary says how many lay beside its own.
  void check_count(JobFiles& job) const {
    std::set<std::string> names;
    std::size_t expected = 0;
    for (const auto& [node, paths] : recordings_) names.insert(node);
    for (const Found& one : found_) {
      names.insert(node_in_name(one.path));
      if (one.is_usable && one.recordings == nullptr) expected = std::max(expected, one.summary.nodes_in_folder);
    }
    if (names.size() >= expected || !job.missing_nodes.empty() || !job.missing_ranks.empty()) return;
    job.has_every_file = false;
    job.warnings.push_back({WarningCode::kMissingNodes, "",
                            fmt::format("the job's folder had {} nodes, and only {} are here", expected, names.size()),
                            "run analyze --spread again, or give that folder as well"});
  }

  /// False if the node has to be fitted here.
  bool take_summary(const NodeFiles& node, NodeSummary& summary) {
    const auto known = summary_of_.find(node.paths.front().first);
    if (known == summary_of_.end()) return false;
    Found& one = *known->second;
    for (SummaryFile::Fit& fit : one.summary.fits) {
      if (fit.files != bare_names(node) || fit.counted_on != node.counted_on) continue;
      summary = std::move(fit.summary);
      return true;
    }
    if (one.recordings != nullptr) return false;
    summary.failure = {
        node.counted_on.empty()
            ? "its summary was made from other recordings than those that belong to this job"
            : "its summary counts a GPU that is counted on " + printable(node.counted_on.begin()->second),
        "put its recordings beside the summaries, so that it can be fitted again"};
    return true;
  }

  const std::vector<std::string>& folders_;
  const FileOptions& options_;
  NamedRecordings recordings_;
  std::vector<Found> found_;
  std::map<std::string, Found*> summary_of_;  ///< by the path of a recording
};

}  // namespace

void write_summaries(const std::string& folder, const std::string& target, const LaunchInfo& launch,
                     const FileOptions& options, const TellUser& tell) {
  check_options_of_job(options.input);
  const NamedRecordings nodes = is_directory_at(folder) ? recordings_by_node({folder}) : NamedRecordings(&comes_before);
  if (nodes.empty()) {
    const std::string cause = fmt::format("{} is no folder with recordings in it", printable(folder));
    if (!launch.has_fellows()) throw Error(cause, "give the folder of truewatt run -o DIR/");
    return tell(
        fmt::format("{} on {}, so rank {} has nothing to fit", cause, printable(launch.node), launch.rank.value_or(0)));
  }
  std::error_code ignored;  // writing tells
  std::filesystem::create_directories(target, ignored);
  const auto share = share_of_rank(nodes, launch);
  const Descriptor lock = nodes.size() == 1 ? lock_folder(folder) : Descriptor();
  const std::string described = describe_options(options);
  const std::size_t cores =
      std::max<std::size_t>(std::thread::hardware_concurrency() / std::max(launch.ranks_here, 1), 1);
  FileOptions each = options;
  each.analysis.one_thread = share.size() > 1 && share.size() >= cores;
  in_parallel(share.size(), std::min(cores, kMostFitsAtOnce), [&](std::size_t i) {
    const auto& [name, recordings] = *share[i];
    const std::string path = std::filesystem::path(target) / (name + std::string(kSummaryExtension));
    if (has_current_summary(path, described, recordings)) return;
    SummaryFile summary{described, nodes.size()};
    fit_recordings(recordings, each, summary);
    write_summary_file(path, summary);
  });
  if (launch.rank.value_or(0) > 0) return;
  if (launch.rank && launch.ranks == 0 && nodes.size() > 1)
    tell("no launcher said how many ranks there are, so rank 0 has fitted all nodes");
  tell(fmt::format("when all ranks have ended, run truewatt analyze --merge {}{}", shell_word(target),
                   described == describe_options({}) ? "" : " with the same options"));
}

Result merge_summaries(const std::vector<std::string>& folders, const FileOptions& options, const TellUser& tell) {
  check_options_of_job(options.input);
  for (const std::string& folder : folders) {
    if (!is_directory_at(folder))
      throw Error(printable(folder) + " is no folder", "give --merge the folder that analyze --spread wrote to");
  }
  return SummaryMerge(folders, options).run(tell);
}

}  // namespace truewatt
