#include "cli/measuring/history_note.hpp"

#include <fmt/format.h>

#include <sstream>

#include "cli/console.hpp"
#include "core/base/secrets.hpp"
#include "core/base/text.hpp"
#include "history/history.hpp"
#include "platform/clock.hpp"
#include "platform/host.hpp"
#include "report/bench_report.hpp"
#include "report/json/result_json.hpp"

namespace truewatt {
namespace {

constexpr std::size_t kLongestText = 2000;
constexpr std::size_t kLongestTag = 200;
constexpr std::size_t kMostTags = 32;

/// Empty outside a repository, or without git.
std::string git_commit() {
  // NOLINTNEXTLINE(cert-env33-c): a fixed line
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> git(::popen("git rev-parse -q --verify HEAD 2>/dev/null", "re"),
                                                            ::pclose);
  std::array<char, 80> line{};
  return git && std::fgets(line.data(), line.size(), git.get()) != nullptr ? printable(trim(line.data())) : "";
}

Bounded bounds_of(const Energy& energy) { return {energy.best_j(), energy.low_j(), energy.high_j()}; }

void note_setting(const Result& result, PastRun& run) {
  run.simulated = result.simulated;
  run.boundary = result.boundary;
  run.factor = result.scaling.factor();
  std::map<std::string, int> counts;
  for (const DeviceResult& own : result.devices) {
    if (!own.in_total) continue;
    ++counts[own.device.name.empty() ? own.device.id : own.device.name];
    const std::string key = own.device.identity.key();
    run.device_keys.push_back(printable(key.empty() ? own.device.id : key));
  }
  Words names;
  for (const auto& [name, count] : counts) names.push_back(count > 1 ? fmt::format("{} x {}", count, name) : name);
  run.devices = shortened(join(names, ", "), kLongestText);
}

std::string note_result(const Result& result, PastRun& run) {
  constexpr std::size_t kMostRegions = 100;
  note_setting(result, run);
  run.started_s = result.axis.wall_origin_s.value_or(run.started_s);
  run.complete = result.complete;
  run.duration_s = result.window.length();
  if (result.command) run.exit_status = result.command->exit_status;
  if (result.total.energy) run.energy_j = bounds_of(*result.total.energy);
  Result brief = result;
  brief.channels.clear();
  if (brief.command) brief.command->arguments.clear();
  // With only some of them, compare would say that the others did not run.
  if (brief.regions.size() > kMostRegions) brief.regions.clear();
  brief.kernel_group.reset();
  std::ostringstream json;
  write_result_json(brief, json);
  return json.str();
}

}  // namespace

void HistoryNote::bind(Options& options) {
  const auto take_tag = [&](const std::string& tag) {
    if (tag.empty() || tag.size() > kLongestTag || begun_.tags.size() == kMostTags)
      throw UsageError("--tag " + quote(tag) + " cannot be kept",
                       fmt::format("give at most {} tags, of 1 to {} bytes each", kMostTags, kLongestTag));
    begun_.tags.push_back(printable(mask_secrets(tag)));
  };
  const Options::Section section(options, "Privacy and history");
  options.parsed("--tag", "TEXT", "A label by which truewatt runs finds this, such as lr=0.1", take_tag).repeats = true;
  options.flag("--no-history", "Leave no entry for truewatt runs", is_wanted_, false).excludes = "--tag";
}

void HistoryNote::begin(RunKind kind, const Words& command, const std::string& recording) {
  is_wanted_ = is_wanted_ && environment("TRUEWATT_NO_HISTORY").value_or("").empty();
  if (!is_wanted_) return;
  std::error_code ignored;
  const std::filesystem::path directory = std::filesystem::current_path(ignored);
  begun_.kind = kind;
  begun_.started_s = static_cast<double>(wall_now_ns()) * 1e-9;
  begun_.command = shortened(masked_shell_line(command), kLongestText);
  begun_.directory = printable(directory.string());
  begun_.recording = recording.empty() ? "" : printable((directory / recording).lexically_normal().string());
  begun_.host = printable(host_name());
  begun_.commit = git_commit();
}

void HistoryNote::store(const std::function<std::string(PastRun&)>& fill) const try {
  if (!is_wanted_) return;
  PastRun run = begun_;
  std::string result = fill(run);
  std::erase(result, '\n');
  History::of_user([&](const History& history) { history.add(run, result); });
} catch (const std::system_error& error) {
  print_progress("this run is not in the history (" + error.code().message() +
                 "); set TRUEWATT_STATE_DIR to a writable folder, or TRUEWATT_NO_HISTORY=1");
} catch (const std::bad_alloc&) {
  print_progress("this run is not in the history, as memory ran out");
}

void HistoryNote::add(const Result& result) const {
  store([&](PastRun& run) { return note_result(result, run); });
}

void HistoryNote::add(const BenchResult& result) const {
  for (const Benchmark& benchmark : result.benchmarks) {
    store([&](PastRun& run) {
      note_setting(result.setting, run);
      // So that they are listed in their order.
      run.started_s += 1e-3 * static_cast<double>(&benchmark - result.benchmarks.data());
      run.command = shortened(mask_secrets(benchmark.label), kLongestText);
      run.complete = result.complete && !result.stopped;
      run.per = benchmark.per_token ? Per::kToken : Per::kIteration;
      if (const auto figures = benchmark.per_token ? benchmark.per_token : benchmark.per_iteration) {
        run.energy_j = bounds_of(figures->gross);
        if (!benchmark.per_token) run.duration_s = benchmark.duration_s;
      }
      BenchResult alone = result;
      alone.benchmarks = {benchmark};
      std::ostringstream json;
      write_bench_json(alone, json);
      return json.str();
    });
  }
}

void HistoryNote::add(const Receipt& receipt, int exit_status) const {
  store([&](PastRun& run) {
    run.simulated = receipt.simulated;
    run.boundary = receipt.boundary;
    run.duration_s = receipt.duration_s;
    run.exit_status = exit_status;
    run.saved = {receipt.saved.fraction, receipt.saved.low, receipt.saved.high};
    return receipt.result ? note_result(*receipt.result, run) : "";
  });
}

void HistoryNote::add_without_result(int exit_status) const {
  store([&](PastRun& run) {
    run.exit_status = exit_status;
    return "";
  });
}

}  // namespace truewatt
