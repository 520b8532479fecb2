#include <fmt/format.h>

#include <cmath>

#include "core/base/statistics.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "report/character_report.hpp"

namespace truewatt {
namespace {

class ChannelText {
 public:
  ChannelText(const ChannelCharacterization& channel, const Style& style) : c_(channel), style_(style) {}

  std::string render() && {
    out_ = fmt::format("\n  {} {}\n", style_.bold(printable(c_.channel.id)),
                       style_.dim("(" + printable(c_.channel.origin) + ")"));
    timing();
    if (c_.precise) consequences();
    if (c_.noise_w) line("Noise", format_watts(*c_.noise_w));
    if (c_.read_cost_s) line("A read takes", format_duration(*c_.read_cost_s));
    calibration();
    if (c_.precise) line("--sensor-model", format_model_terms(c_.model));
    return std::move(out_);
  }

 private:
  void line(std::string_view label, const std::string& text) { out_ += fmt::format("    {:<15} {}\n", label, text); }

  void filter(std::string_view label, const std::optional<ChannelCharacterization::Fit>& fit, bool chosen) {
    if (!fit) return;
    const double width = fit->model.width_s();
    const std::string misfit = "misfit " + format_watts(fit->residual_rms_w);
    if (!chosen) return line(label, style_.dim(fmt::format("{} fits worse, {}", format_duration(width), misfit)));
    line(label, c_.precise
                    ? fmt::format("{} \u00b1 {:.2g}%, {}", format_duration(width), 100 * kZ95 * c_.width_sd, misfit)
                    : fmt::format("perhaps {}, or less; {}", format_duration(width), misfit));
  }

  void timing() {
    const std::string jitter = c_.jitter_s ? fmt::format(", jitter {:.1f} ms", *c_.jitter_s * 1e3) : "";
    line("Period", c_.model.period_s > 0 ? fmt::format("{} ms{}", significant(c_.model.period_s * 1e3, 4), jitter)
                                         : "unknown; polled every " + format_duration(c_.poll_s));
    filter("Window", c_.as_window, c_.model.window_s > 0);
    filter("Lag", c_.as_lag, c_.model.lag_s > 0);
    if (c_.model.fall_s > 0) line("Fall", format_duration(c_.model.fall_s) + ", in place of the lag");
    if (c_.precise)
      line("Delay", fmt::format("{:.1f} \u00b1 {:.1f} ms", c_.model.delay_s * 1e3, kZ95 * c_.delay_sd_s * 1e3));
  }

  void consequences() {
    const bool counter = !is_power(c_.channel.quantity);
    if (!counter) {
      line("Response", fmt::format("{} from 10% to 90%; {} to recover", format_duration(c_.response_s()),
                                   format_duration(c_.recovery_s())));
      line("Blind", fmt::format("{:.0f}% of the time", 100 * c_.model.unobserved_fraction(c_.model.period_s)));
    }
    line("Raw readings", "serve regions of " + format_duration(c_.shortest_raw_region_s()) + " or more");
    if (c_.resolution_s() == 0) return;
    line("Load periods", fmt::format("aliased below {}, doubtful up to {}, safe above",
                                     format_duration(c_.aliased_below_s()), format_duration(c_.safe_above_s())));
  }

  void calibration() {
    if (c_.tolerance != kUncalibratedTolerance) {
      line("Against meter", fmt::format("gain {:.4f}, offset {:+.1f} W; tolerance \u00b1{:.2g}%", c_.model.gain,
                                        c_.model.offset_w, 100 * c_.tolerance));
    }
    if (c_.meter_shift_s) line("Meter's clock", fmt::format("moved by {:+.1f} ms", *c_.meter_shift_s * 1e3));
    if (const auto& layer = c_.layer) {
      line("Compared",
           fmt::format("{:.3f} x {} {:+.1f} W, {} {}", layer->gain, printable(layer->against), layer->offset_w,
                       format_duration(std::abs(layer->shift_s)), layer->shift_s >= 0 ? "later" : "earlier"));
    }
    if (c_.lost_per_read_s && c_.safe_read_hz) {
      line("Polling", *c_.lost_per_read_s > 0
                          ? fmt::format("loses {} a read; safe once in {}", format_duration(*c_.lost_per_read_s),
                                        format_duration(1 / *c_.safe_read_hz))
                          : fmt::format("loses nothing at {:.0f} reads a second", *c_.safe_read_hz));
    }
  }

  const ChannelCharacterization& c_;
  const Style& style_;
  std::string out_;
};

}  // namespace

std::string render_characterization(const Characterization& result, const Style& style) {
  std::string out =
      style.bold(printable(result.subject)) + (result.simulated ? "  " + style.alert("[SIMULATED]") : "") + "\n";
  for (const ChannelCharacterization& channel : result.channels) out += ChannelText(channel, style).render();
  return out + render_warnings(result.warnings, style);
}

}  // namespace truewatt
