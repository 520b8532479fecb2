#include <fmt/format.h>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "core/base/secrets.hpp"
#include "core/base/text.hpp"
#include "history/history.hpp"
#include "history/query.hpp"
#include "platform/clock.hpp"
#include "report/runs_report.hpp"

namespace truewatt {
namespace {

class Runs final : public Command {
 public:
  Runs() : Command("runs", "List, filter and add up your earlier runs") {
    options.text("--since", "WHEN", "From this moment on, such as 2026-03-01 or 30d", since_);
    options.text("--until", "WHEN", "Before this moment", until_);
    options.texts("--tag", "TEXT", "With this tag, or a tag with this key", filter_.tags);
    options.text("--command", "TEXT", "With this in its command", filter_.command);
    options.text("--commit", "HASH", "At the git commit that starts so", filter_.commit);
    options.text("--host", "TEXT", "With this in its host's name", filter_.host);
    options.text("--device", "TEXT", "With this in its devices' names", filter_.device);
    options.choice("--kind", "KIND", "Made by this command", names_of<RunKind>(),
                   [&](std::size_t i) { filter_.kind = static_cast<RunKind>(i); });
    options.choice("--status", "STATUS", "Whose command ended so", {"ok", "failed"},
                   [&](std::size_t i) { filter_.failed = i == 1; });
    options.count("--last", "Only the latest of those", 1, 1'000'000, last_);
    options.flag("--all", "List all, and not just the latest 20", all_).excludes = "--last";
    options.list("--by", "NAME,...",
                 "Group by a tag's key, or by command, commit, host, device, directory, kind, day, month or tags", by_);
    bind_json({OutputKind::kRuns});
    csv_ = &bind_output("--csv", "FILE", "Write the rows as CSV; - is standard output", {OutputKind::kRunTable});
    bind_force();
  }

  int act(const Words& /*tail_words*/) override {
    constexpr std::size_t kUsuallyShown = 20;
    check_outputs();
    const TimeZone zone = TimeZone::named("local");
    const double now_s = static_cast<double>(wall_now_ns()) * 1e-9;
    if (!since_.empty()) filter_.started_s.start = moment_of(since_, "--since", zone, now_s);
    if (!until_.empty()) filter_.started_s.end = moment_of(until_, "--until", zone, now_s);
    for (std::string& tag : filter_.tags) tag = printable(mask_secrets(tag));
    History::Contents contents;
    History::of_user([&](const History& history) { contents = history.read(); });
    if (!contents.unreadable.empty())
      print_progress(fmt::format("{} file(s) of the history are damaged or of a later version, and left out: {}",
                                 contents.unreadable.size(), printable(contents.unreadable.front())));
    std::vector<PastRun>& runs = contents.runs;
    const std::size_t known = runs.size();
    std::erase_if(runs, [&](const PastRun& run) { return !filter_.takes(run); });
    if (last_ > 0 && last_ < runs.size()) runs.erase(runs.begin(), runs.end() - static_cast<std::ptrdiff_t>(last_));

    const std::string none = known == 0 ? "There are no runs yet. Each truewatt run, bench and tune adds one.\n"
                                        : fmt::format("None of the {} run(s) matches.\n", known);
    if (!by_.empty()) {
      const std::vector<RunGroup> groups = group_runs(runs, by_, zone);
      deliver({{json_output, [&](std::ostream& out) { write_groups_json(groups, by_, out); }},
               {csv_, [&](std::ostream& out) { write_groups_csv(groups, by_, out); }}},
              runs.empty() ? none : render_groups(groups, by_, style_for(stdout)));
      return 0;
    }
    const auto shown = std::span(runs).last(all_ || last_ > 0 ? runs.size() : std::min(kUsuallyShown, runs.size()));
    std::string text = runs.empty() ? none : render_runs(shown, zone, style_for(stdout));
    if (shown.size() < runs.size())
      text += fmt::format("\n  The latest {} of {}; --all lists all.\n", shown.size(), runs.size());
    deliver({{json_output, [&](std::ostream& out) { write_runs_json(runs, out); }},
             {csv_, [&](std::ostream& out) { write_runs_csv(runs, out); }}},
            text);
    return 0;
  }

 private:
  RunFilter filter_;
  std::string since_;
  std::string until_;
  Words by_;
  std::size_t last_ = 0;
  bool all_ = false;
  OutputFile* csv_;
};

}  // namespace

std::unique_ptr<Command> runs_command() { return std::make_unique<Runs>(); }

}  // namespace truewatt
