#include "report/plot/demo_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "report/plot/text_chart.hpp"
#include "report/plot/text_plot.hpp"

namespace truewatt {
namespace {

std::string demo_paragraph(const std::string& text, std::size_t width) {
  return join(broken_into_lines(text, width), "\n") + "\n";
}

std::string signed_percent(double percent) {
  return std::abs(percent) < 0.05 ? "0.0%" : fmt::format("{:+.1f}%", percent);
}

std::string sensor_in_words(const SensorModel& sensor) {
  std::string words = "updates every " + format_duration(sensor.period_s);
  if (sensor.window_s > 0) words += " with the mean of the last " + format_duration(sensor.window_s);
  if (sensor.lag_s > 0) words += " and lags by " + format_duration(sensor.lag_s);
  return words;
}

std::string demo_plot(const DemoResult& demo, std::size_t width, const Style& style) {
  constexpr double kColumnS = 0.012;
  constexpr std::size_t kRows = 11;
  PowerPlot plot = plot_of(demo.result, {.title = ""});
  plot.stamps.clear();  // the demo's own heading has it
  plot.time.end = plot.time.start + kColumnS * static_cast<double>(width);
  plot.subjects.front().label = "The first " + format_duration(plot.time.length());
  return render_text_plot(plot, width, kRows, style, &demo.true_power);
}

/// The table of figures against their truths, and what it adds up to.
class DemoScore {
 public:
  void add(const std::string& name, const Energy& found, double true_j) {
    const double plain_off = 100 * (found.raw_j / true_j - 1);
    const double own_off = 100 * (found.best_j() / true_j - 1);
    // All rows in joules, so that they can be compared down the column.
    const EnergyFormat format(1);
    table_.add({name, format.plain(true_j, found), format.plain(found.raw_j, found), signed_percent(plain_off),
                format.with_interval(found), signed_percent(own_off)});
    worst_plain_ = std::max(worst_plain_, std::abs(plain_off));
    worst_own_ = std::max(worst_own_, std::abs(own_off));
    held_ += found.low_j() <= true_j && true_j <= found.high_j() ? 1 : 0;
    ++rows_;
  }

  [[nodiscard]] std::string render(std::size_t width, const Style& style) const {
    const std::string verdict = fmt::format(
        "Adding up the readings is off by up to {:.1f}%. From the same readings and the regions' times, truewatt is "
        "off by up to {:.1f}%, and {} of its {} intervals (95%) hold the truth.",
        worst_plain_, worst_own_, held_, rows_);
    return table_.render(style) + "\n" + demo_paragraph(verdict, width);
  }

 private:
  Table table_{{"region", "truth", "plain sum", "off by", "truewatt", "off by"}};
  double worst_plain_ = 0;
  double worst_own_ = 0;
  int held_ = 0;
  int rows_ = 0;
};

}  // namespace

std::string render_demo(const DemoResult& demo, std::size_t width, const Style& style) {
  constexpr std::size_t kWidest = 100;
  width = std::clamp(width, kNarrowestTextPlot, kWidest);
  const Result& result = demo.result;
  DemoScore score;
  for (const RegionResult& region : result.regions) score.add(region.name, region.energy, demo.true_j.at(region.name));
  score.add("whole run", result.total.energy.value_or(Energy{}),
            demo.true_power.energy(result.window.start, result.window.end));
  std::vector<Warning> warnings = result.warnings;
  std::erase_if(warnings, [](const Warning& warning) { return warning.code == WarningCode::kSimulated; });
  const std::string story = fmt::format(
      "This plays {} of a training loop on a {}, whose true power is known. Its sensor {}. Nothing here is a "
      "measurement "
      "of this machine.",
      format_duration(result.window.length()), printable(result.devices.front().device.name),
      sensor_in_words(demo.sensor));
  return style.alert("[SIMULATED]") + " " + style.bold("truewatt demo") + "\n" + demo_paragraph(story, width) + "\n" +
         demo_plot(demo, width, style) + "\n" + score.render(width, style) + render_warnings(warnings, style);
}

}  // namespace truewatt
