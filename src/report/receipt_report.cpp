#include "report/receipt_report.hpp"

#include <fmt/format.h>

#include <span>

#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/formats/host_list.hpp"
#include "report/json/json_writer.hpp"

namespace truewatt {
namespace {

std::string percent_of(double share) { return fmt::format("{:.1f}%", std::abs(share) < 5e-4 ? 0 : 100 * share); }

std::string range_of(const Share& share) { return percent_of(share.low) + " to " + percent_of(share.high); }

std::string phase_table(const Receipt& receipt, const Style& style) {
  constexpr std::size_t kMostRows = 8;
  constexpr std::size_t kMostUses = 3;
  if (receipt.phases.empty()) return "";
  Table table({"phase", "time", "step", "saves", "slows", "best to hold", "used"}, 2);
  for (const Receipt::Phase& phase : std::span(receipt.phases).first(std::min(receipt.phases.size(), kMostRows))) {
    std::vector<std::string> uses;
    for (const Receipt::Use& use : std::span(phase.used).first(std::min(phase.used.size(), kMostUses)))
      uses.push_back(fmt::format("{} {:.0f}%", shortened(use.setting, 40), 100 * use.time_share));
    table.add({shortened(phase.region, 30), format_duration(phase.duration_s), format_duration(phase.step_s),
               percent_of(phase.saved), percent_of(phase.slowdown), shortened(phase.setting, 60), join(uses, "; ")});
  }
  return "\n" + table.render(style);
}

}  // namespace

std::string render_receipt(const std::string& subject, const Receipt& receipt, const Style& style) {
  std::string out = style.bold(shortened(subject, 70)) + ", " + format_duration(receipt.duration_s) +
                    (receipt.simulated ? "  " + style.alert("[SIMULATED]") : "") + "\n\n";
  const auto line = [&](std::string_view label, const std::string& text) {
    out += fmt::format("  {:<11} {}\n", label, text);
  };
  if (receipt.saved.low > 0) {
    line("Saved", style.bold(percent_of(receipt.saved.fraction) + " of the energy") +
                      fmt::format(" ({}), or {}", range_of(receipt.saved),
                                  EnergyFormat(receipt.saved_j).plain(receipt.saved_j, receipt.saved_j / 10)));
  } else {
    line("Saved", style.bold("nothing that can be shown") +
                      (receipt.saved.high > receipt.saved.low ? " (" + range_of(receipt.saved) + ")" : ""));
  }
  line("Slowdown",
       fmt::format("{} ({}){}", percent_of(receipt.slowdown.fraction), range_of(receipt.slowdown),
                   receipt.most_slowdown ? fmt::format("; the limit was {:g}%", 100 * *receipt.most_slowdown) : ""));
  if (receipt.truth)
    line("Truth",
         fmt::format("{} saved, {} slower", percent_of(receipt.truth->saved), percent_of(receipt.truth->slowdown)));
  if (receipt.result && receipt.result->total.energy) {
    const Energy& used = *receipt.result->total.energy;
    line("Used", EnergyFormat(used.high_j()).with_interval(used) +
                     fmt::format(" (boundary: {})", name_of(receipt.result->boundary)));
  }
  line("Counts",
       fmt::format("{} (boundary: {})", printable(describe_some(receipt.counted)), name_of(receipt.boundary)));
  line("Against", fmt::format("{} control stretch(es) at the settings that were found, in {:.0f} steps; 95% intervals",
                              receipt.control_stretches, receipt.steps));
  if (!receipt.apply.empty()) line("To repeat", printable(receipt.apply));
  return out + phase_table(receipt, style) + render_warnings(receipt.warnings, style);
}

void write_receipt_json(const Receipt& receipt, std::ostream& out) {
  JsonWriter json(out);
  const auto share = [&](std::string_view key, const Share& value) {
    json.object(key, [&] {
      json.number("fraction", value.fraction);
      json.number("low", value.low);
      json.number("high", value.high);
    });
  };
  json.object("", [&] {
    json.text("schema", "truewatt.tune/1");
    json.flag("simulated", receipt.simulated);
    json.text("boundary", name_of(receipt.boundary));
    json.array("counted", receipt.counted, [&](const std::string& id) { json.text("", id); });
    json.number("duration_s", receipt.duration_s);
    json.number("max_slowdown", receipt.most_slowdown);
    share("saved", receipt.saved);
    share("slowdown", receipt.slowdown);
    json.flag("gained", receipt.saved.low > 0);
    json.number("saved_j", receipt.saved_j);
    json.number("steps", receipt.steps);
    json.number("control_stretches", static_cast<double>(receipt.control_stretches));
    json.objects("phases", receipt.phases, [&](const Receipt::Phase& phase) {
      json.text("region", phase.region);
      json.number("duration_s", phase.duration_s);
      json.number("step_s", phase.step_s);
      json.text("setting", phase.setting);
      json.text("limit_options", phase.limit_options);
      json.number("saved", phase.saved);
      json.number("slowdown", phase.slowdown);
      json.objects("used", phase.used, [&](const Receipt::Use& use) {
        json.text("setting", use.setting);
        json.number("time_share", use.time_share);
      });
    });
    json.text("apply", receipt.apply);
    if (const auto& truth = receipt.truth) {
      json.object("truth", [&] {
        json.number("saved", truth->saved);
        json.number("slowdown", truth->slowdown);
      });
    }
    if (const auto& result = receipt.result) {
      json.object("total", [&] {
        json.energy(result->total.energy);
        json.boundary(*result);
        if (result->total.energy) json.cost(result->scaling, *result->total.energy);
      });
    }
    json.warnings(receipt.warnings);
  });
}

}  // namespace truewatt
