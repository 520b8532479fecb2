#include "analysis/bench/compare.hpp"

#include <fmt/format.h>

#include "analysis/analyze.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "core/base/text.hpp"
#include "history/history.hpp"
#include "importers/io/line_reader.hpp"
#include "platform/host.hpp"
#include "report/bench_report.hpp"
#include "report/outcome_report.hpp"
#include "store/recording_reader.hpp"

namespace truewatt {
namespace {

std::string result_in(const std::string& path) {
  if (path.starts_with('@') && !is_present(path)) {
    std::string result;
    History::of_user([&](const History& history) { result = history.result_of(path.substr(1)); });
    return result;
  }
  if (looks_like_recording(path)) return json_of(analyze({path}, FileOptions{}));
  LineReader lines(path);
  if (trim(lines.opening()).starts_with('{')) return lines.rest();
  // A log needs its own options, and its warnings must be seen.
  throw Error(printable(path) + " is neither a result nor a recording",
              "if it is a log, run truewatt analyze " + shell_word(path) + " --json FILE, and compare that");
}

class Compare final : public Command {
 public:
  Compare() : Command("compare", "Tell whether energy really changed from A to B") {
    options
        .reads(options.text(
            "A", "", "The result to compare with: JSON of bench, run or analyze, a recording, or @ID from runs", a_))
        .required = true;
    options.reads(options.text("B", "", "The new result", b_)).required = true;
    options.flag("--marginal", "Compare the energy above idle", marginal_);
    options.number(
        "--fail-above", "P", "Exit with 1 if B uses more, by over this much, such as 5%, or either run failed", 0, 1e4,
        [&](double percent) { limit_ = percent; }, "%");
    bind_json({OutputKind::kComparison});
    bind_force();
  }

  int act(const Words& /*tail_words*/) override {
    check_outputs();
    const Entry a = entry_from_json(printable(a_), result_in(a_), marginal_);
    const Entry b = entry_from_json(printable(b_), result_in(b_), marginal_);
    const Comparison comparison = compare(a, b);
    deliver({{json_output, [&](std::ostream& out) { write_comparison_json(comparison, out); }}},
            render_comparison(comparison, style_for(stdout)));
    if (!limit_) return 0;
    for (const Entry* entry : {&a, &b}) {
      if (const auto shortcoming = shortcoming_of(*entry))
        throw Error("--fail-above cannot pass " + shortcoming->message(), "measure a run that succeeds and is whole");
    }
    if (comparison.ratio <= 1 + *limit_ / 100) return 0;
    const bool is_sure = comparison.verdict == Change::kMore;
    print_progress(
        is_sure ? fmt::format("B uses more than {:g}% more energy than A", *limit_)
                : fmt::format("B may use more than {:g}% more energy than A, but the trials cannot tell; run more",
                              *limit_));
    return is_sure ? kFailure : 0;
  }

 private:
  std::string a_;
  std::string b_;
  bool marginal_ = false;
  std::optional<double> limit_;
};

}  // namespace

std::unique_ptr<Command> compare_command() { return std::make_unique<Compare>(); }

}  // namespace truewatt
