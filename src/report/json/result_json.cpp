#include "report/json/result_json.hpp"

#include "report/json/bill_json.hpp"
#include "report/json/json_writer.hpp"

namespace truewatt {
namespace {

class ResultWriter {
 public:
  ResultWriter(const Result& result, std::ostream& out) : result_(result), json_(out) {}

  void write() {
    json_.object("", [&] {
      json_.text("schema", "truewatt.result/1");
      json_.flag("simulated", result_.simulated);
      json_.boundary(result_);
      json_.flag("complete", result_.complete);
      json_.number("duration_s", result_.window.length());
      json_.text("format", result_.format);
      if (result_.command) command(*result_.command);
      json_.object("total", [&] {
        usage(result_.total, result_.above_idle);
        if (result_.total.energy) json_.cost(result_.scaling, *result_.total.energy);
        if (result_.tdp_w) json_.number("tdp_j", *result_.tdp_w * result_.window.length());
      });
      if (result_.cluster) cluster(*result_.cluster);
      json_.objects("devices", result_.devices, [&](auto& item) { device(item); });
      json_.objects("channels", result_.channels, [&](auto& item) { channel(item); });
      json_.objects("regions", result_.regions, [&](auto& item) { region(item); });
      if (result_.outside_regions) json_.object("outside_regions", [&] { json_.energy(result_.outside_regions); });
      if (const auto& group = result_.kernel_group) {
        json_.object("kernel_group", [&] {
          json_.number("count", static_cast<double>(group->together.count));
          stretch(group->together.duration_s, group->together.energy);
          json_.array("names", group->names, [&](const std::string& name) { json_.text("", name); });
        });
      }
      if (!result_.occurrences.empty()) {
        json_.objects("occurrences", result_.occurrences, [&](auto& item) { occurrence(item); });
      }
      if (result_.token_energy) write_token_energy(result_, *result_.token_energy, json_);
      if (result_.bill) write_bill(result_, *result_.bill, json_);
      json_.objects("inputs", result_.inputs, [&](auto& item) { input(item); });
      if (result_.sharing) sharing(*result_.sharing);
      json_.objects("processes", result_.sharing.value_or(Sharing{}).processes, [&](auto& item) { process(item); });
      json_.warnings(result_.warnings);
    });
  }

 private:
  void command(const CommandRun& run) {
    json_.array("command", run.arguments, [&](const std::string& argument) { json_.text("", argument); });
    json_.number("exit_status", run.exit_status);
    if (run.stop_signal != 0) json_.number("stop_signal", run.stop_signal);
    json_.number("started_unix_s", result_.axis.wall_origin_s);
    json_.facts("host", to_facts(result_.host));
  }

  void imbalance(std::optional<double> of_energy, std::optional<double> of_time) {
    json_.object("imbalance", [&] {
      json_.number("energy", of_energy);
      json_.number("time", of_time);
    });
  }

  void cluster(const Cluster& all) {
    imbalance(all.energy_imbalance, all.time_imbalance);
    json_.array("missing_nodes", all.missing_nodes, [&](const std::string& name) { json_.text("", name); });
    json_.array("missing_ranks", all.missing_ranks, [&](int rank) { json_.number("", rank); });
    all.waiting ? json_.object("waiting", [&] { waiting(*all.waiting); }) : json_.null("waiting");
    json_.objects("nodes", all.nodes, [&](auto& item) { node(item); });
  }

  void waiting(const JobWaiting& all) {
    json_.number("ranks", static_cast<double>(all.ranks));
    json_.number("share", all.share);
    json_.number("wasted_share", all.wasted_share);
    json_.energy(all.energy);
    json_.flag("resolved", all.energy.resolved());
  }

  void rank_times(const RankResult& rank) {
    json_.flag("straggler", rank.straggler);
    json_.number("working_s", rank.exit_status ? std::optional(rank.working_s) : std::nullopt);
    json_.number("waiting_s", rank.waiting_s);
    rank.waiting ? json_.object("waiting", [&] { json_.energy(rank.waiting); }) : json_.null("waiting");
    rank.own_gpus ? json_.object("own_gpus", [&] { json_.energy(rank.own_gpus); }) : json_.null("own_gpus");
    json_.objects("regions", rank.regions, [&](const RankResult::InRegion& part) {
      json_.text("name", result_.regions[part.region].name);
      json_.number("duration_s", part.duration_s);
    });
  }

  void node(const NodeResult& item) {
    json_.text("name", item.name);
    json_.flag("complete", item.complete);
    json_.flag("cut_off", item.cut_off);
    json_.flag("outlier", item.outlier);
    json_.number("start_s", item.start_s);
    json_.number("duration_s", item.duration_s);
    usage(item.usage);
    json_.object("clock", [&] {
      json_.text("source", item.clock.offset_s ? "mpi" : "wall");
      json_.number("offset_s", item.clock.offset_s);
      json_.number("drift", item.clock.drift);
      json_.number("error_s", item.clock.error_s);
    });
    json_.objects("ranks", item.ranks, [&](const RankResult& rank) {
      json_.number("rank", rank.rank);
      json_.number("duration_s", rank.exit_status ? std::optional(rank.duration_s) : std::nullopt);
      json_.number("exit_status", rank.exit_status);
      json_.array("gpus", rank.gpus, [&](const std::string& id) { json_.text("", id); });
      rank_times(rank);
    });
    json_.objects("regions", item.regions, [&](const NodeResult::InRegion& part) {
      json_.text("name", result_.regions[part.region].name);
      stretch(part.duration_s, part.energy);
    });
  }

  void input(const LogAccount& item) {
    json_.text("file", item.file);
    json_.text("format", item.format);
    json_.text("times", item.times);
    json_.number("shift_s", item.shift_s);
    json_.number("skipped_rows", static_cast<double>(item.skipped_rows));
    json_.objects("columns", item.columns, [&](const LogAccount::UsedColumn& column) {
      json_.text("name", column.name);
      json_.text("unit", column.unit);
      json_.text("holds", name_of(column.kind));
    });
    json_.objects("other_columns", item.other_columns, [&](const LogAccount::OtherColumn& column) {
      json_.text("name", column.name);
      json_.text("use", name_of(column.use));
      json_.text("why", describe(column.use));
    });
  }

  void share(const Energy& energy) {
    json_.number("estimated_j", energy.best_j());
    json_.number("low_j", energy.low_j());
    json_.number("high_j", energy.high_j());
    json_.flag("resolved", energy.resolved());
  }

  void sharing(const Sharing& parts) {
    json_.object("used_by", [&] {
      json_.object("own", [&] { share(parts.own); });
      json_.object("others", [&] { share(parts.others); });
      json_.object("unattributed", [&] { share(parts.unattributed); });
      json_.object("idle", [&] { share(parts.idle); });
      json_.flag("idle_known", parts.is_idle_known);
    });
  }

  void process(const ProcessShare& item) {
    json_.text("device", item.device);
    json_.number("pid", item.process > 0 ? std::optional(item.process) : std::nullopt);
    json_.text("name", item.name);
    json_.text("owner", name_of(item.owner));
    share(item.energy);
  }

  void usage(const Usage& used) {
    json_.energy(used.energy);
    json_.number("mean_w", used.mean_w);
    json_.number("peak_w", used.peak_w);
    json_.number("tolerance", used.tolerance);
    json_.flag("resolved", used.energy && used.energy->resolved());
    json_.budget(used.energy);
  }

  void usage(const Usage& used, const std::optional<AboveIdle>& above) {
    usage(used);
    if (!above) {
      for (const char* key : {"idle_w", "marginal", "after_j"}) json_.null(key);
      return;
    }
    json_.number("idle_w", above->idle_w);
    json_.object("marginal", [&] {
      json_.difference(above->marginal);
      json_.text("idle", "bare");
    });
    json_.number("after_j", above->after.best_j());
  }

  void device(const DeviceResult& item) {
    json_.text("id", item.device.id);
    json_.text("kind", name_of(item.device.kind));
    json_.text("name", item.device.name);
    json_.flag("in_total", item.in_total);
    if (!item.in_total) json_.text("left_out", describe(item.device.left_out));
    json_.text("channel", item.channel);
    usage(item.usage, item.above_idle);
    json_.facts("facts", to_facts(item.device));
    json_.status(item);
    json_.number("throttled_share", item.throttled_share);
    json_.object("activity", [&] {
      for (const auto& entry : item.activity) {
        json_.object(name_of(entry.first), [&] {
          json_.number("duration_s", entry.second.duration_s);
          json_.energy(entry.second.energy);
        });
      }
    });
  }

  void channel(const ChannelResult& item) {
    json_.text("id", item.channel.id);
    json_.text("device", item.channel.device);
    json_.text("kind", is_power(item.channel.quantity) ? "power" : "counter");
    json_.text("column", item.channel.origin);
    json_.flag("in_total", item.in_total);
    json_.number("samples", static_cast<double>(item.samples));
    json_.number("failed_reads", static_cast<double>(item.failed_reads));
    usage(item.usage);
    json_.object("sensor_model", [&] {
      json_.model_terms(item.model);
      json_.text("source", name_of(item.channel.model.source));
      if (!item.channel.model.name.empty()) json_.text("name", item.channel.model.name);
      json_.flag("refined", item.model_refined);
    });
    json_.number("mark_shift_s", item.mark_shift_s);
    json_.objects("rival_models", item.alternative_models, [&](auto& model) { json_.model_terms(model); });
    item.fit ? json_.object("fit", [&] { fit(*item.fit); }) : json_.null("fit");
  }

  void fit(const FitSummary& summary) {
    json_.text("method", name_of(summary.method));
    json_.number("readings", static_cast<double>(summary.readings));
    if (const auto& noise = summary.noise) {
      json_.object("noise", [&] {
        json_.number("white_w", noise->white_w);
        json_.number("fast_w", noise->fast_w);
        json_.number("fast_time_s", noise->fast_time_s);
        json_.number("slow_w", noise->slow_w);
        json_.number("measurement", noise->measurement);
      });
    }
    json_.text("basis", name_of(summary.basis));
    json_.objects("models", summary.models, [&](const TriedModel& tried) {
      json_.model_terms(tried.model);
      json_.text("fate", name_of(tried.fate));
      json_.number("neg_log_posterior", tried.neg_log_posterior);
    });
  }

  static std::optional<double> per(const std::optional<Energy>& energy, double amount) {
    return energy ? std::optional(energy->best_j() / amount) : std::nullopt;
  }

  void stretch(double duration_s, const std::optional<Energy>& energy) {
    json_.number("duration_s", duration_s);
    json_.energy(energy);
    json_.number("mean_w", per(energy, duration_s));
    json_.flag("resolved", energy && energy->resolved());
  }

  void region(const RegionResult& item) {
    json_.text("name", item.name);
    json_.text("kind", name_of(item.kind));
    json_.number("count", static_cast<double>(item.count));
    const auto if_measured = [&](const Energy& energy) {
      return item.measured() ? std::optional(energy) : std::nullopt;
    };
    stretch(item.duration_s, if_measured(item.energy));
    json_.budget(if_measured(item.energy));
    json_.text("timing", name_of(item.timing));
    if (result_.cluster) imbalance(item.energy_imbalance, item.time_imbalance);
    json_.number("per_call_j", per(if_measured(item.energy), static_cast<double>(item.count)));
    json_.object("self", [&] { json_.energy(if_measured(item.self)); });
    json_.objects("work", item.work, [&](const auto& done) {
      json_.text("unit", done.first);
      json_.number("amount", done.second);
      json_.object("per_unit", [&] {
        json_.energy(done.second > 0 ? if_measured(item.energy.scaled(1 / done.second)) : std::nullopt);
      });
    });
    if (item.gflops_per_w()) json_.number("gflops_per_w", item.gflops_per_w());
    json_.objects("devices", item.by_device, [&](const RegionResult::OnDevice& part) {
      json_.text("device", result_.devices[part.device].device.id);
      json_.energy(part.energy);
    });
  }

  void occurrence(const Occurrence& item) {
    json_.text("name", result_.regions[item.region].name);
    if (item.device >= 0) json_.text("device", result_.devices[item.device].device.id);
    if (!item.node.empty()) json_.text("node", item.node);
    json_.number("start_s", item.time.start);
    stretch(item.time.length(), item.measured() ? std::optional(item.energy) : std::nullopt);
  }

  const Result& result_;
  JsonWriter json_;
};

}  // namespace

void write_result_json(const Result& result, std::ostream& out) { ResultWriter(result, out).write(); }

}  // namespace truewatt
