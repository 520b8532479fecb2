#include "history/history.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <random>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "platform/host.hpp"
#include "platform/process/caller.hpp"
#include "store/profile.hpp"

namespace truewatt {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLoose = "new";
constexpr const char* kPacks = "packs";
constexpr std::size_t kRunsInPack = 250;
constexpr std::size_t kMostPacks = 500;
constexpr std::uintmax_t kMostBytes = 256U << 20U;

/// The oldest first, and without drafts.
std::vector<fs::path> files_in(const fs::path& folder) {
  std::vector<fs::path> files = entries_of(folder);
  std::erase_if(files, [](const fs::path& file) { return file.extension() != ".zst"; });
  return files;
}

std::string file_name(double started_s, const std::string& id) { return fmt::format("{:.0f}-{}.zst", started_s, id); }

const PastRun& run_named(const std::string& name, const std::vector<PastRun>& runs) {
  const char* remedy = "give @last, @last~1 for the one before, or @ and an id from truewatt runs";
  if (name == "last" || name.starts_with("last~")) {
    const double back = name == "last" ? 0 : parse_number(name.substr(name.find('~') + 1)).value_or(-1);
    if (back < 0 || back >= static_cast<double>(runs.size()))
      throw Error(fmt::format("the history has {} run(s), and none is {}", runs.size(), quote("@" + name)), remedy);
    return runs[runs.size() - 1 - static_cast<std::size_t>(back)];
  }
  const auto fits = [start = lower(name)](const PastRun& run) { return run.id.starts_with(start); };
  if (const auto count = std::ranges::count_if(runs, fits); count != 1)
    throw Error(fmt::format("{} ids of the history start with {}", count, quote(name)), remedy);
  return *std::ranges::find_if(runs, fits);
}

}  // namespace

void History::of_user(const std::function<void(const History&)>& use) {
  const auto caller = Caller::behind_sudo();
  if (!caller || caller->home().empty() || !environment("TRUEWATT_STATE_DIR").value_or("").empty())
    return use(History(state_folder() / "history"));
  caller->with_their_file_rights([&] { use(History(fs::path(caller->home()) / ".local/state/truewatt/history")); });
}

void History::add(PastRun run, const std::string& result) const {
  fs::create_directories(folder_.parent_path());
  for (const fs::path& folder : {folder_, folder_ / kLoose, folder_ / kPacks}) {
    if (::mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST)
      throw std::system_error(errno, std::generic_category());
  }
  std::random_device random;
  run.id = fmt::format("{:06x}{:06x}", random() >> 8U, random() >> 8U);
  RunFile::write(folder_ / kLoose / file_name(run.started_s, run.id), {run}, {result});
  pack();
}

void History::pack() const {
  const std::vector<fs::path> loose = files_in(folder_ / kLoose);
  if (loose.size() < kRunsInPack) return;
  std::vector<fs::path> packed;
  std::vector<PastRun> runs;
  std::vector<std::string> results;
  std::string ids;
  for (const fs::path& path : loose) {
    const auto file = RunFile::open(path);
    if (!file) return;  // another run is packing them
    const std::vector<PastRun> own = file->runs();
    const std::vector<std::string> own_results = file->results();
    if (own.size() != 1 || own_results.size() != 1) continue;
    packed.push_back(path);
    runs.push_back(own.front());
    results.push_back(own_results.front());
    ids += own.front().id;
    if (runs.size() == kRunsInPack) break;
  }
  if (runs.size() < kRunsInPack) return;
  // Two that pack the same runs write the same file, and two that differ cannot replace each other's.
  const std::string name = file_name(runs.back().started_s, fmt::format("{:016x}", std::hash<std::string>{}(ids)));
  RunFile::write(folder_ / kPacks / name, runs, results);
  for (const fs::path& path : packed) ::unlink(path.c_str());
  forget_oldest();
}

void History::forget_oldest() const {
  const std::vector<fs::path> packs = files_in(folder_ / kPacks);
  std::uintmax_t bytes = 0;
  for (std::size_t newer = 0; newer < packs.size(); ++newer) {
    const fs::path& path = packs[packs.size() - 1 - newer];
    if (struct stat about{}; ::stat(path.c_str(), &about) == 0) bytes += about.st_size;
    if (newer >= kMostPacks || bytes > kMostBytes) ::unlink(path.c_str());
  }
}

void History::each_file(const std::function<void(const fs::path&, const RunFile&)>& visit) const {
  // In this order, a run that is packed meanwhile is seen at least once.
  for (const fs::path& folder : {folder_ / kLoose, folder_ / kPacks}) {
    if (::access(folder.c_str(), R_OK | X_OK) != 0 && errno != ENOENT)
      throw Error(fmt::format("cannot read the history in {}: {}", printable(folder_.string()), std::strerror(errno)),
                  "check that folder's owner, or TRUEWATT_STATE_DIR");
    for (const fs::path& path : files_in(folder)) {
      if (const auto file = RunFile::open(path)) visit(path, *file);
    }
  }
}

History::Contents History::read() const {
  Contents contents;
  std::vector<std::vector<PastRun>> by_file;
  std::vector<PastRun*> all;  // which sorts quicker than the runs do
  each_file([&](const fs::path& path, const RunFile& file) {
    if (by_file.emplace_back(file.runs()).empty()) contents.unreadable.push_back(path);
    for (PastRun& run : by_file.back()) all.push_back(&run);
  });
  std::ranges::sort(all, {}, [](const PastRun* run) { return std::tie(run->started_s, run->id); });
  contents.runs.reserve(all.size());
  for (PastRun* run : all) {
    if (contents.runs.empty() || contents.runs.back().id != run->id) contents.runs.push_back(std::move(*run));
  }
  return contents;
}

std::string History::result_of(const std::string& name) const {
  const std::string id = run_named(name, read().runs).id;
  std::string result;
  each_file([&](const fs::path& /*path*/, const RunFile& file) {
    if (!result.empty()) return;
    const std::vector<PastRun> runs = file.runs();
    const auto found = std::ranges::find(runs, id, &PastRun::id);
    if (found == runs.end()) return;
    if (const auto results = file.results(); results.size() == runs.size()) result = results[found - runs.begin()];
  });
  if (result.empty())
    throw Error("the history has no result for the run " + id, "if it has a recording or a job's folder, analyze that");
  return result;
}

}  // namespace truewatt
