#include "tune/live/team.hpp"

#include <fmt/format.h>

#include <fstream>

#include "core/base/json_text.hpp"
#include "core/base/text.hpp"
#include "platform/clock.hpp"
#include "platform/process/child.hpp"

namespace truewatt {
namespace {

using Json = nlohmann::json;

/// For a file to be seen on another node.
constexpr double kFileDelayS = 0.1;

std::filesystem::path order_file(const std::filesystem::path& folder) { return folder / ".tune-order"; }
std::filesystem::path answer_file(const std::filesystem::path& folder, std::size_t rank) {
  return folder / fmt::format(".tune-rank{}", rank);
}

/// Written in place, as NFS shows that at the next opening, but a new name only later.
void post(const std::filesystem::path& file, const Json& message) {
  const Descriptor out(::open(file.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666));
  const std::string text = fmt::format("{:<256}\n", message.dump());
  if (::write(out.get(), text.data(), text.size()) != std::ssize(text))
    throw Error("cannot write " + printable(file.string()), "give -o a folder that every node can write to");
}

/// No object if it is missing, or was caught half written.
Json posted(const std::filesystem::path& file) {
  std::string line;
  std::getline(std::ifstream(file), line);
  return parse_json(line);
}

std::vector<int> rungs_in(const Json& list) {
  std::vector<int> rungs;
  for (const Json& one : list)
    rungs.push_back(one.is_number() ? static_cast<int>(std::clamp(one.get<double>(), 0.0, 100.0)) : 0);
  return rungs;
}

}  // namespace

Team::Team(Plant& own, const std::filesystem::path& folder, const LaunchInfo& launch)
    : own_(own),
      folder_(folder),
      deepest_(own.deepest()),
      first_device_{0, deepest_.caps.size()},
      response_s_(own.response_s()),
      settling_s_(own.settling_s()),
      order_(wall_now_ns() / 1000) {
  constexpr double kPatienceS = 120;
  // Until they answer this order, their files may be an earlier job's.
  post(order_file(folder_), {{"order", order_}});
  const std::int64_t began_ns = now_ns();
  for (int rank = 1; rank < launch.ranks; ++rank) {
    Json answer;
    while (json_at(answer = posted(answer_file(folder_, rank)), "/order") != order_) {
      if (seconds_since(began_ns) > kPatienceS || Child::pending_stop() != 0)
        throw Error(fmt::format("rank {} has not joined in {}", rank, printable(folder_.string())),
                    "start every rank under truewatt tune, with one folder that all nodes share");
      Clock::system().sleep(0.02);
    }
    const std::vector<int> caps = rungs_in(json_at(answer, "/caps"));
    const int clock = static_cast<int>(std::clamp(json_number(answer, "/clock").value_or(0), 0.0, 100.0));
    if (!caps.empty()) deepest_.clock = deepest_.caps.empty() ? clock : std::min(deepest_.clock, clock);
    deepest_.caps.insert(deepest_.caps.end(), caps.begin(), caps.end());
    first_device_.push_back(deepest_.caps.size());
    response_s_ = std::max(response_s_, json_number(answer, "/response_s").value_or(0));
    settling_s_ = std::max(settling_s_, json_number(answer, "/settling_s").value_or(0));
  }
  response_s_ += 2 * kFileDelayS;
  send({std::vector(deepest_.caps.size(), 0)});
}

Team::~Team() try { send({std::vector(deepest_.caps.size(), 0)}); } catch (const std::exception&) {
  return;  // they go back by themselves once orders stop
}

Rungs Team::part_of(const Rungs& setting, std::size_t rank) const {
  const auto at = [&](std::size_t own) {
    return setting.caps.begin() + static_cast<std::ptrdiff_t>(first_device_[own]);
  };
  return {{at(rank), at(rank + 1)}, at(rank) == at(rank + 1) ? 0 : setting.clock};
}

void Team::send(const Rungs& setting) {
  Json caps = Json::array();
  for (std::size_t rank = 0; rank + 1 < first_device_.size(); ++rank) caps.push_back(part_of(setting, rank).caps);
  post(order_file(folder_), {{"order", ++order_}, {"caps", caps}, {"clock", setting.clock}});
}

bool Team::apply(const Rungs& setting) {
  bool has_clock = true;
  for (std::size_t rank = 1; setting.clock > 0 && rank + 1 < first_device_.size(); ++rank)
    has_clock = has_clock && json_at(posted(answer_file(folder_, rank)), "/refused") != true;
  const Rungs original{std::vector(deepest_.caps.size(), 0)};
  has_clock = own_.apply(part_of(has_clock ? setting : original, 0)) && has_clock;
  send(has_clock ? setting : original);
  return has_clock;
}

std::optional<double> Team::watts(Interval time) {
  std::optional<double> sum_w = own_.watts(time);
  for (std::size_t rank = 1; sum_w && rank + 1 < first_device_.size(); ++rank) {
    const Json answer = posted(answer_file(folder_, rank));
    const auto own_w = json_number(answer, "/watts");
    sum_w = json_at(answer, "/order") == order_ && own_w ? std::optional(*sum_w + *own_w) : std::nullopt;
  }
  return sum_w;
}

double Team::settling_s() const { return settling_s_ + kFileDelayS; }

double Team::others_joules() const {
  double sum_j = 0;
  for (std::size_t rank = 1; rank + 1 < first_device_.size(); ++rank)
    sum_j += json_number(posted(answer_file(folder_, rank)), "/joules").value_or(0);
  return sum_j;
}

Plant::Words Team::describe(const Rungs& setting) const {
  const Words own = own_.describe(part_of(setting, 0));
  if (setting.is_original() || (!own.limit_options.empty() &&
                                std::ranges::count(setting.caps, setting.caps.front()) == std::ssize(setting.caps)))
    return {own.setting, own.limit_options.substr(std::min(own.limit_options.find("--", 2), own.limit_options.size()))};
  return {fmt::format("caps lowered by {} steps{}", fmt::join(setting.caps, ", "),
                      setting.clock > 0 ? fmt::format(", the clock by {}", setting.clock) : "")};
}

TeamMember::TeamMember(Plant& own, std::filesystem::path folder, int rank)
    : own_(own), folder_(std::move(folder)), rank_(rank), setting_{std::vector(own.deepest().caps.size(), 0)} {
  // An order that lies there already may be an earlier job's, whose setting must not be taken.
  order_ = static_cast<std::int64_t>(json_number(posted(order_file(folder_)), "/order").value_or(0));
  answer(std::nullopt, 0);
}

void TeamMember::answer(std::optional<double> watts, double joules) {
  const Rungs deepest = own_.deepest();
  post(answer_file(folder_, rank_), {{"order", order_},
                                     {"watts", watts ? Json(*watts) : Json()},
                                     {"joules", joules},
                                     {"refused", has_refused_},
                                     {"caps", deepest.caps},
                                     {"clock", deepest.clock},
                                     {"response_s", own_.response_s()},
                                     {"settling_s", own_.settling_s()}});
}

void TeamMember::follow(double now, double joules) {
  constexpr double kLongestSilenceS = 300;
  const Json order = posted(order_file(folder_));
  const auto number = json_number(order, "/order");
  const bool is_new = number && static_cast<std::int64_t>(*number) != order_;
  const Rungs deepest = own_.deepest();
  Rungs wanted = now - ordered_at_ > kLongestSilenceS ? Rungs{std::vector(deepest.caps.size(), 0)} : setting_;
  if (is_new) {
    std::tie(order_, ordered_at_) = std::pair(static_cast<std::int64_t>(*number), now);
    wanted = {rungs_in(json_at(order, fmt::format("/caps/{}", rank_))),
              deepest.caps.empty() ? 0 : rungs_in(Json::array({json_at(order, "/clock")})).front()};
    wanted.caps.resize(deepest.caps.size());
    std::ranges::transform(wanted.caps, deepest.caps, wanted.caps.begin(), std::ranges::min);
  }
  if (wanted != setting_) {
    const bool is_applied = own_.apply(wanted);
    has_refused_ = has_refused_ || !is_applied;
    setting_ = is_applied ? wanted : Rungs{std::vector(deepest.caps.size(), 0)};
    settled_at_ = now + own_.settling_s();
  }
  if (!is_new && now - answered_at_ < kFileDelayS / 2) return;
  answered_at_ = now;
  answer(has_refused_ && json_at(order, "/clock") != 0 ? std::nullopt
                                                       : own_.watts({std::max(ordered_at_, settled_at_), now}),
         joules);
}

}  // namespace truewatt
