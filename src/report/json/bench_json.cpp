#include "report/bench_report.hpp"

namespace truewatt {
namespace {

class BenchWriter {
 public:
  BenchWriter(const BenchResult& result, JsonWriter& json) : result_(result), json_(json) {}

  void benchmark(const Benchmark& item) {
    json_.text("label", item.label);
    for (const auto& [key, value] : item.settings) json_.number(key, value);
    if (item.parameters != Parameters{}) json_.facts("parameters", to_facts(item.parameters));
    json_.number("duration_s", item.per_iteration ? std::optional(item.duration_s) : std::nullopt);
    figures("per_iteration", item.per_iteration, 1);
    figures("per_token", item.per_token, 1);
    if (result_.setting.tdp_w && item.per_iteration) json_.number("tdp_j", *result_.setting.tdp_w * item.duration_s);
    if (item.server) {
      figures("per_request", item.per_iteration, 1);
      figures("per_1000_requests", item.per_iteration, 1000);
      server(*item.server);
    } else {
      double output = 0;
      for (const Trial& one : item.trials) output += one.output_tokens;
      json_.object("tokens", [&] {
        json_.null("input");
        json_.number("output", output > 0 ? std::optional(output) : std::nullopt);
      });
    }
    json_.objects("trials", item.trials, [&](const Trial& one) { trial(one); });
    json_.objects("devices", item.devices, [&](const DeviceResult& one) { device(one); });
    json_.objects("audit", item.audit, [&](const AuditCheck& check) {
      json_.text("check", check.check);
      json_.flag("passed", check.passed);
      json_.text("detail", check.detail);
    });
  }

 private:
  void figure(std::string_view key, const std::optional<Energy>& energy, bool with_parts, bool is_marginal = false) {
    if (!energy) return json_.null(key);
    json_.object(key, [&] {
      if (is_marginal) {
        json_.difference(*energy);
        json_.text("idle", result_.is_server ? "loaded" : "bare");
      } else {
        json_.energy(energy);
      }
      if (!with_parts) return;
      json_.number("energy_wh", energy->joules / 3600);
      json_.cost(result_.setting.scaling, *energy);
      json_.budget(energy);
      json_.object("errors", [&] {
        const ErrorSums& sums = energy->budget.sums();
        json_.number("trials_j", sums.independent_j);
        json_.number("shared_j", sums.correlated_j);
        json_.number("below_j", sums.below_j);
        json_.number("above_j", sums.above_j);
      });
    });
  }

  void figures(std::string_view key, const std::optional<GrossAndMarginal>& both, double times) {
    if (!both) return json_.null(key);
    json_.object(key, [&] {
      figure("gross", both->gross.scaled(times), true);
      figure("marginal", both->marginal ? std::optional(both->marginal->scaled(times)) : std::nullopt, true, true);
    });
  }

  void trial(const Trial& item) {
    json_.number("start_s", item.time.start);
    json_.number("duration_s", item.duration_s);
    json_.number("iterations", item.iterations);
    if (result_.is_server) json_.number("output_tokens", item.output_tokens);
    json_.number("phase_shifts", item.phase_shifts);
    figure("gross", item.energy.gross, false);
    figure("marginal", item.energy.marginal, false, true);
    json_.flag("throttled", item.power_bound || item.too_hot);
    json_.flag("power_bound", item.power_bound);
    json_.flag("too_hot", item.too_hot);
    json_.number("temperature_c", item.temperature_c);
    json_.number("sm_clock_mhz", item.clock_mhz);
  }

  void device(const DeviceResult& item) {
    json_.text("id", item.device.id);
    json_.text("name", item.device.name);
    json_.flag("in_total", item.in_total);
    json_.text("channel", item.channel);
    json_.facts("facts", to_facts(item.device));
    json_.status(item);
  }

  void tokens(const Tokens& counts) {
    json_.number("input", counts.input);
    json_.number("output", counts.output);
    json_.number("cached", counts.cached);
  }

  void latency(std::string_view key, const std::optional<Latency>& times) {
    if (!times) return json_.null(key);
    json_.object(key, [&] {
      json_.number("median_s", times->median_s);
      json_.number("p50_s", times->median_s);
      json_.number("p95_s", times->p95_s);
      json_.number("p99_s", times->p99_s);
    });
  }

  void server(const ServerFigures& item) {
    json_.object("tokens", [&] {
      tokens(item.tokens);
      json_.flag("estimated", item.estimated);
      json_.object("with_warm_up", [&] { tokens(item.with_warm_up); });
    });
    json_.object("requests", [&] {
      double failed = 0;
      json_.array("failures", item.failures, [&](const auto& failure) {
        failed += static_cast<double>(failure.second);
        json_.object("", [&] {
          json_.text("cause", failure.first);
          json_.number("count", static_cast<double>(failure.second));
        });
      });
      json_.number("sent", static_cast<double>(item.requests));
      json_.number("failed", failed);
    });
    json_.number("tokens_per_s", item.tokens_per_s);
    latency("time_to_first_token", item.first_token);
    latency("time_per_output_token", item.per_token);
    if (const auto& within = item.within_limits) {
      json_.object("within_limits", [&] {
        json_.number("request_share", within->requests);
        json_.number("token_share", within->tokens);
        figure("per_token", within->per_token, true);
      });
    }
    figure("prefill", item.prefill, false);
    figure("decode", item.decode, false);
  }

  const BenchResult& result_;
  JsonWriter& json_;
};

void write_comparison(const Comparison& comparison, JsonWriter& json) {
  json.flag("simulated", comparison.simulated);
  json.text("boundary", comparison.boundary);
  json.flag("scaled", comparison.scaled);
  json.text("of", comparison.what);
  for (const bool is_a : {true, false}) {
    json.object(is_a ? "a" : "b", [&] {
      json.text("label", is_a ? comparison.a : comparison.b);
      json.difference(is_a ? comparison.of_a : comparison.of_b);
    });
  }
  json.number("ratio", comparison.ratio);
  json.number("low", comparison.low);
  json.number("high", comparison.high);
  json.text("verdict", name_of(comparison.verdict));
  json.objects("regions", comparison.regions, [&](const RegionChange& change) {
    const auto if_in_both = [&](double value) {
      return change.of_a && change.of_b ? std::optional(value) : std::nullopt;
    };
    json.text("name", change.name);
    json.object("a", [&] { json.energy(change.of_a); });
    json.object("b", [&] { json.energy(change.of_b); });
    json.number("ratio", if_in_both(change.ratio));
    json.number("low", if_in_both(change.low));
    json.number("high", if_in_both(change.high));
    json.number("time_ratio", if_in_both(change.time_ratio));
    json.number("power_ratio", if_in_both(change.ratio / change.time_ratio));
    json.text("verdict", name_of(change.verdict));
    if (change.cause) json.text("cause", name_of(*change.cause));
  });
  json.warnings(comparison.warnings);
}

}  // namespace

void write_bench_setting(const BenchResult& result, JsonWriter& json) {
  json.flag("simulated", result.setting.simulated);
  json.boundary(result.setting);
  json.flag("complete", result.complete);
  json.number("tolerance", result.setting.total.tolerance);
  json.number("started_unix_s", result.setting.axis.wall_origin_s);
  json.facts("host", to_facts(result.setting.host));
  json.facts("plan", to_facts(result.plan));
  json.object("idle", [&] {
    json.number("bare_w", result.bare_idle ? std::optional(result.bare_idle->best_j()) : std::nullopt);
    json.number("loaded_w", result.loaded_idle ? std::optional(result.loaded_idle->best_j()) : std::nullopt);
  });
}

void write_benchmark(const BenchResult& result, const Benchmark& benchmark, JsonWriter& json) {
  BenchWriter(result, json).benchmark(benchmark);
}

void write_bench_json(const BenchResult& result, std::ostream& out) {
  JsonWriter json(out);
  json.object("", [&] {
    json.text("schema", "truewatt.bench/1");
    write_bench_setting(result, json);
    write_benchmark(result, result.benchmarks.front(), json);
    if (result.benchmarks.size() > 1) {
      json.objects("benchmarks", result.benchmarks, [&](auto& one) { write_benchmark(result, one, json); });
      json.objects("comparisons", result.comparisons, [&](auto& one) { write_comparison(one, json); });
    }
    json.warnings(result.warnings);
  });
}

void write_comparison_json(const Comparison& comparison, std::ostream& out) {
  JsonWriter json(out);
  json.object("", [&] {
    json.text("schema", "truewatt.comparison/1");
    write_comparison(comparison, json);
  });
}

}  // namespace truewatt
