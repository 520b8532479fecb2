#include "experiment/sweep.hpp"
#include <fmt/format.h>
#include <algorithm>
#include "analysis/bench/sweep.hpp"
#include "core/base/secrets.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace truewatt {
namespace {

constexpr std::size_t kMostPoints = 1000;

/// "200W,300W", "200W:700W:100W", or both.
Options::Take into_axis(const std::string& flag, std::vector<double>& values,
                        double (*parse)(const std::string&, const std::string&)) {
  return [=, &values](const std::string& text) {
    for (const std::string& item : split(text, ',')) {
      const std::vector<std::string> parts = split(item, ':');
      const double from = parse(parts[0], flag);
      const double to = parts.size() == 3 ? parse(parts[1], flag) : from;
      const double step = parts.size() == 3 ? parse(parts[2], flag) : 1;
      if (parts.size() == 2 || parts.size() > 3 || to < from || (to - from) / step > kMostPoints)
        throw UsageError(flag + " " + quote(item) + " is no range of at most 1,000 points",
                         "write FROM:TO:STEP, such as 200W:700W:100W, or a list");
      for (int i = 0; from + i * step <= to + 1e-9; ++i) values.push_back(from + i * step);
    }
    std::ranges::sort(values);
    values.erase(std::unique(values.begin(), values.end()), values.end());
  };
}

std::string for_shell(const std::string& word) {
  const bool is_plain = !word.empty() && std::ranges::all_of(word, [](unsigned char c) {
    return std::isalnum(c) != 0 || contains("_-./=:,+@%", std::string(1, static_cast<char>(c)));
  });
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return is_plain ? word : quoted + "'";
}

/// The work with one choice of its parameters.
struct Variant {
  std::vector<std::string> command;
  Labels parameters;
};

std::vector<Variant> variants_of(const std::vector<std::vector<std::string>>& commands, const SweepOptions& options) {
  if (commands.size() > 1) throw UsageError("a sweep is of one command", "vary it with --param");
  std::vector<Variant> all{{commands.empty() ? std::vector<std::string>{} : commands.front()}};
  for (const auto& [name, values] : options.parameters) {
    const std::string slot = "{" + name + "}";
    if (!contains(join(all.front().command, " "), slot))
      throw UsageError("the command has no " + printable(slot) + " for --param to fill",
                       "write it where the value goes; for a server, list values with --concurrency");
    if (all.size() * values.size() > kMostPoints)
      throw UsageError("the sweep has more than the limit of 1,000 points", "take fewer values");
    for (const Variant& base : std::exchange(all, {})) {
      for (const std::string& value : values) {
        Variant& variant = all.emplace_back(base);
        variant.parameters[name] = value;
        for (std::string& word : variant.command) {
          for (std::size_t at = word.find(slot); at != std::string::npos; at = word.find(slot, at + value.size()))
            word.replace(at, slot.size(), value);
        }
      }
    }
  }
  return all;
}

std::vector<RequestedSettings> ends_of_ranges(const SweepOptions& options) {
  std::vector<RequestedSettings> ends(2);
  for (const auto& [values, setting] : {std::pair{&options.caps_w, &RequestedSettings::power_w},
                                        {&options.clocks_mhz, &RequestedSettings::clock_mhz},
                                        {&options.memory_clocks_mhz, &RequestedSettings::memory_clock_mhz}}) {
    if (values->empty()) continue;
    ends[0].*setting = values->front();
    ends[1].*setting = values->back();
  }
  return ends;
}

/// One stretch of work under its own label and settings, where several share a server's client.
class PointWorkload final : public Workload {
 public:
  explicit PointWorkload(std::shared_ptr<Workload> inner) : Workload(*inner), inner_(std::move(inner)) {}
  WorkInterval work(const Goal& goal, int subject, int trial) override { return inner_->work(goal, subject, trial); }
  [[nodiscard]] bool can_pause() const override { return inner_->can_pause(); }

 private:
  std::shared_ptr<Workload> inner_;
};

class Sweeper {
 public:
  Sweeper(const SweepOptions& options, Bench& bench, const Tell& tell) : options_(options), bench_(bench), tell_(tell) {
    const std::vector<Device> devices = devices_to_set(bench.discovery(), options.bench.live.selection);
    const auto or_none = [](const std::vector<double>& values) {
      return values.empty() ? std::vector<std::optional<double>>(1)
                            : std::vector<std::optional<double>>(values.begin(), values.end());
    };
    line_length_ =
        std::max<std::size_t>(options.caps_w.size() > 1 ? options.caps_w.size() : options.clocks_mhz.size(), 1);
    for (std::size_t layout = 0; layout < std::max<std::size_t>(options.bench.layouts.size(), 1); ++layout) {
      for (const auto memory : or_none(options.memory_clocks_mhz)) {
        for (const auto clock : or_none(options.clocks_mhz)) {
          for (const auto cap : or_none(options.caps_w)) {
            if (grid_.size() == kMostPoints)
              throw UsageError("the sweep has more than the limit of 1,000 points", "take fewer values");
            const RequestedSettings requested{.power_w = cap, .clock_mhz = clock, .memory_clock_mhz = memory};
            grid_.push_back({requested, bench.scoped().knobs.plan(requested, devices), layout});
          }
        }
      }
    }
    apply(grid_.size() - 1);  // a refusal comes before any waiting
  }

  void run(const std::vector<Variant>& variants) {
    bench_.note_plan({.gpus = options_.bench.live.selection.gpus, .goal = options_.goal});
    std::vector<std::shared_ptr<Workload>> works;
    for (const Variant& variant : variants) {
      std::vector<std::string> quoted;
      std::ranges::transform(mask_secrets(variant.command), std::back_inserter(quoted), for_shell);
      for (auto& work : bench_.workloads({variant.command})) {
        work->parameters = {variant.parameters, join(quoted, " ")};
        works.push_back(std::move(work));
      }
    }
    const std::size_t points = works.size() * grid_.size() / (options_.adaptive ? 2 : 1);
    tell_(fmt::format("{} points should take about {}", points,
                      format_duration(static_cast<double>(points * options_.bench.protocol.trials) *
                                      (options_.bench.trial_s() + 1))));
    std::vector<int> subjects;
    for (const auto& work : works) {
      for (std::size_t first = 0; first < grid_.size(); first += line_length_) {
        if (options_.adaptive) search(work, first);
        for (std::size_t i = 0; i < line_length_ && !options_.adaptive; ++i) subjects.push_back(add(work, first + i));
      }
    }
    if (!subjects.empty()) measure(subjects);
  }

 private:
  struct Place {
    RequestedSettings requested;
    std::vector<Setting> settings;
    std::size_t layout;
  };

  void apply(std::size_t place) {
    if (grid_[place].requested.any_for_gpus()) bench_.require_own_gpus();
    bench_.scoped().apply(grid_[place].settings);
  }

  int add(const std::shared_ptr<Workload>& work, std::size_t place) {
    auto point = std::make_shared<PointWorkload>(work);
    const RequestedSettings& requested = grid_[place].requested;
    for (const auto& [key, value] : {std::pair{"power_limit_w", requested.power_w},
                                     {"sm_clock_mhz", requested.clock_mhz},
                                     {"memory_clock_mhz", requested.memory_clock_mhz}}) {
      if (!value) continue;
      point->settings[key] = *value;
      point->label =
          fmt::format("{:g} {}, {}", *value, std::string_view(key).ends_with("_w") ? "W" : "MHz", point->label);
    }
    return bench_.add(
        point, [this, place] { apply(place); }, grid_[place].layout);
  }

  void measure(const std::vector<int>& subjects) {
    if (!std::exchange(is_warm_, true)) bench_.warm_up({subjects.back()});
    bench_.run_trials(subjects);
  }

  /// Along the caps, or without those the clocks, with at most half of the points.
  void search(const std::shared_ptr<Workload>& work, std::size_t first) {
    std::vector<std::optional<double>> scores(line_length_);
    std::map<std::size_t, std::size_t> place_of;
    while (place_of.size() < std::max<std::size_t>(line_length_ / 2, 3)) {
      const auto place = next_place(scores);
      if (!place) return;
      const int subject = add(work, first + *place);
      place_of[subject] = *place;
      scores[*place] = kForever;
      measure({subject});
      for (const SweepPoint& point : choose_point(bench_.result()).points) {
        if (place_of.contains(point.benchmark)) scores[place_of[point.benchmark]] = score_of(point, options_.goal);
      }
    }
  }

  const SweepOptions& options_;
  Bench& bench_;
  const Tell& tell_;
  std::vector<Place> grid_;
  std::size_t line_length_ = 1;
  bool is_warm_ = false;
};

}  // namespace

void bind_sweep(Options& options, SweepOptions& sweep) {
  options.parsed("--power", "RANGE", "Caps to try, such as 200W:700W:100W or 250W,300W",
                 into_axis("--power", sweep.caps_w, parse_power));
  options.parsed("--clock", "RANGE", "Clocks to try, in MHz", into_axis("--clock", sweep.clocks_mhz, parse_megahertz));
  options.parsed("--memory-clock", "RANGE", "Memory clocks to try",
                 into_axis("--memory-clock", sweep.memory_clocks_mhz, parse_megahertz));
  options
      .parsed("--mig", "LAYOUT", "A MIG layout to try, such as 2x3g.40gb or off; repeat it for each",
              [&](const std::string& text) {
                std::vector<MigRequest>& layouts = sweep.bench.layouts;
                const MigRequest layout = parse_mig(text);
                if (std::ranges::count(layouts, layout.text(), &MigRequest::text) == 0) layouts.push_back(layout);
              })
      .repeats = true;
  options
      .parsed("--param", "NAME=A,B,...", "Values to put for {NAME} in the command",
              [&](const std::string& text) {
                const std::size_t equals = text.find('=');
                if (equals == 0 || equals == std::string::npos || text.starts_with("command=") ||
                    text.starts_with("label=") || text.substr(0, equals) == kLayoutParameter)
                  throw UsageError("--param " + quote(text) +
                                       " is not NAME=VALUES, with a name other than command, label or mig_layout",
                                   "write it like batch=8,16,32");
                sweep.parameters[text.substr(0, equals)] = split(text.substr(equals + 1), ',');
              })
      .repeats = true;
  SweepGoal& goal = sweep.goal;
  options.choice("--best", "GOAL", "Least energy, or least energy x delay", {"energy", "edp"},
                 [&](std::size_t i) { goal.objective = static_cast<Objective>(i); });
  options.number(
      "--max-slowdown", "P", "Only points this close to the fastest, such as 5%", 0, 1e4,
      [&](double percent) { goal.most_slowdown = percent / 100; }, "%");
  options.flag("--adaptive", "Search with half of the points", sweep.adaptive);
  bind_modes(options, sweep.bench.live.requested);
  bind_bench(options, sweep.bench);
}

SweepOutcome run_sweep(const SweepOptions& options, const std::vector<std::string>& words, const Tell& tell) {
  const std::vector<Variant> variants = variants_of(commands_of(words, options.bench), options);
  const ServerOptions& server = options.bench.server;
  const std::size_t layouts = options.bench.layouts.size();
  if (layouts > 1 && options.bench.is_server())
    throw UsageError("a MIG layout cannot change under a running server",
                     "run bench --mig once for each layout, and start the server with --setup");
  if (options.caps_w.empty() && options.clocks_mhz.empty() && options.memory_clocks_mhz.empty() && layouts < 2 &&
      options.parameters.empty() && server.concurrencies.size() + server.rates.size() + server.speeds.size() < 2)
    throw UsageError("there is nothing to sweep",
                     layouts == 0 ? "give a range, such as --power 200W:700W:100W"
                                  : "repeat --mig for each layout; commas part the instances of one");
  Bench bench(options.bench, words, tell, ends_of_ranges(options));
  Sweeper sweeper(options, bench, tell);
  bench.conduct([&] { sweeper.run(variants); });
  return {analyze_sweep(bench.finished_recording(), {}), bench.has_failed()};
}

}  // namespace truewatt
