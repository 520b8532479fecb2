#include "serve/daemon.hpp"
#include <fmt/format.h>
#include <grp.h>
#include <sys/socket.h>
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <random>
#include <thread>
#include "control/scoped_settings.hpp"
#include "core/base/text.hpp"
#include "core/formats/facts.hpp"
#include "live/live_view.hpp"
#include "platform/clock.hpp"
#include "platform/process/stop_signals.hpp"
#include "serve/listener.hpp"
#include "serve/metrics.hpp"
#include "serve/metrics_page.hpp"
#include "serve/pod_energy.hpp"

namespace truewatt {
namespace {

using Reply = std::shared_ptr<const std::string>;

Reply reply_of(std::string text) { return std::make_shared<const std::string>(std::move(text)); }

Reply http_reply(std::string_view status, const std::string& body) { return reply_of(http_answer(status, body)); }

/// What all callers see until the next tick. Fine readings of a CPU's energy can leak what it computes, so they are
/// renewed only ten times a second, however often they are asked for, and rounded by a step that moves at random.
class Published {
 public:
  explicit Published(MetricsOptions options) : options_(options) {}

  void renew(std::vector<LiveDevice> latest, const GroupTable& groups) {
    constexpr double kStepJ = 0.05;
    for (std::size_t i = 0; i < latest.size(); ++i) {
      LiveDevice& live = latest[i];
      if (live.device.kind == DeviceKind::kGpu) continue;
      const double blurred_j =
          kStepJ * std::floor(live.joules / kStepJ + std::uniform_real_distribution(-1.0, 2.0)(random_));
      live.joules = std::max(live.has_energy ? blurred_j : 0, i < devices.size() ? devices[i].joules : 0);
      live.idle_j = std::floor(live.idle_j);
      if (live.watts) live.watts = std::round(*live.watts);
    }
    devices = std::move(latest);
    groups_ = groups;
    if (pods) pods->update(groups);
    for (auto& entry : groups_) {
      GroupEnergy& energy = entry.second;
      energy = {std::floor(energy.joules), std::floor(energy.least_j), std::ceil(energy.most_j)};
    }
    time_ns_ = now_ns();
    page_ = state_ = nullptr;
  }

  Reply page() {
    return page_ ? page_
                 : page_ =
                       http_reply("200 OK", render_metrics(devices, groups_, options_) + (pods ? pods->metrics() : ""));
  }

  Reply state() {
    if (state_) return state_;
    nlohmann::json all{{"time_ns", time_ns_}, {"devices", nlohmann::json::array()}};
    for (const LiveDevice& live : devices) {
      const Device& device = live.device;
      if (device.kind == DeviceKind::kGpu || options_.simulated) continue;
      nlohmann::json one{
          {"id", device.id}, {"kind", name_of(device.kind)}, {"name", device.name}, {"facts", to_facts(device)}};
      const bool is_counter = device.kind != DeviceKind::kNode || !device.topology.rapl_zone.empty();
      one[is_counter ? "joules" : "watts"] =
          !live.watts ? nlohmann::json() : nlohmann::json(is_counter ? live.joules : *live.watts);
      all["devices"].push_back(std::move(one));
    }
    return state_ = reply_of(all.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n");
  }

  std::vector<LiveDevice> devices;
  std::optional<PodEnergy> pods;

 private:
  MetricsOptions options_;
  GroupTable groups_;
  std::int64_t time_ns_ = 0;
  Reply page_;
  Reply state_;
  std::random_device random_;
};

class Scraper final : public Connection {
 public:
  explicit Scraper(Published& published) : published_(published) {}

  Reply answer(std::string& input) override {
    const bool is_too_long = input.size() > Listener::kLongestRequest;
    is_over = is_too_long || contains(input, "\r\n\r\n") || contains(input, "\n\n");
    if (!is_over) return nullptr;
    const std::vector<std::string> words = words_of(input.substr(0, input.find('\n')));
    if (is_too_long) return http_reply("431 Request Header Fields Too Large", "The limit is 8 KiB.\n");
    if (words.size() != 3) return http_reply("400 Bad Request", "This is not HTTP.\n");
    if (words[0] != "GET") return http_reply("405 Method Not Allowed", "Use GET.\n");
    const std::string path = words[1].substr(0, words[1].find('?'));
    return path == "/metrics"
               ? published_.page()
               : http_reply(path == "/" ? "200 OK" : "404 Not Found", "truewatt's metrics are at /metrics.\n");
  }

 private:
  Published& published_;
};

bool is_in_group(int socket, const ucred& peer, gid_t group) {
  std::vector<gid_t> groups(4096);
  auto size = static_cast<socklen_t>(groups.size() * sizeof(gid_t));
  groups.resize(::getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size) == 0 ? size / sizeof(gid_t) : 0);
  return peer.gid == group || std::ranges::count(groups, group) > 0;
}

/// "read", "cap UUID WATTS" and "release". A cap lasts until then, or until the connection ends.
class LocalCaller final : public Connection {
 public:
  LocalCaller(Published& published, uid_t user, std::string refusal, const Say& say, int& count)
      : published_(published), user_(user), refusal_(std::move(refusal)), say_(say), count_(++count) {}
  LocalCaller(const LocalCaller&) = delete;
  LocalCaller& operator=(const LocalCaller&) = delete;
  ~LocalCaller() override { --count_; }

  Reply answer(std::string& input) override {
    if (!contains(input, "\n")) return nullptr;
    const std::vector<std::string> words = words_of(input.substr(0, input.find('\n')));
    input.clear();
    if (words == std::vector<std::string>{"read"}) return published_.state();
    try {
      if (words == std::vector<std::string>{"release"}) {
        scoped_.reset();
      } else if (words.size() == 3 && words[0] == "cap") {
        cap(words[1], parse_power(words[2], "the cap"));
      } else {
        throw Error("unknown request", "");
      }
    } catch (const Error& error) {
      return reply_of(printable(error.what()) + "\n");
    }
    return reply_of("ok\n");
  }

 private:
  void cap(const std::string& uuid, double watts) {
    if (!refusal_.empty()) throw Error(refusal_, "");
    const auto live =
        std::ranges::find(published_.devices, uuid, [](const LiveDevice& one) { return one.device.identity.key(); });
    if (live == published_.devices.end()) throw Error("there is no such device", "");
    if (!scoped_) {
      scoped_.emplace(false, say_).may_ask_daemon = false;
      say_(fmt::format("user {} caps {} at {:g} W", user_, live->device.id, watts));
    }
    scoped_->apply(scoped_->knobs.plan({.power_w = watts}, {live->device}));
  }

  Published& published_;
  uid_t user_;
  std::string refusal_;
  const Say& say_;
  int& count_;
  std::optional<ScopedSettings> scoped_;
};

std::optional<gid_t> group_named(const std::string& name) {
  if (name.empty()) return std::nullopt;
  if (const group* entry = ::getgrnam(name.c_str())) return entry->gr_gid;
  if (const double number = parse_number(name).value_or(-1); number >= 0 && number < 4e9)
    return static_cast<gid_t>(number);
  throw UsageError("--cap-group: there is no group " + quote(name), "create it with groupadd");
}

}  // namespace

void serve(ServeOptions options, const Say& say) {
  constexpr std::int64_t kTickNs = 100'000'000;
  constexpr int kMostPerUser = 64;
  const std::optional<gid_t> cap_group = group_named(options.cap_group);
  const StopSignals signals;
  const ScopedSettings guard(cap_group.has_value(), say);
  options.live.sensors.may_ask_daemon = false;
  std::optional<Discovery> discovery =
      open_sensors(options.live, [&](double /*waited_s*/) { return signals.pending() == 0; });
  if (!discovery) return;
  for (const Warning& warning : discovery->warnings) say(printable(warning.message()));
  LiveView view(std::move(*discovery), options.live);
  Shares shares(view.discovery());
  Published published({!options.live.sensors.simulate.empty(), options.dcgm_names});
  if (!options.kubernetes_node.empty()) published.pods.emplace(options.kubernetes_node, say);
  std::map<uid_t, int> connections_of;

  Listener listener;
  std::string bound;
  listener.add({listen_on(options.listen, bound), 10, [&](int) { return std::make_unique<Scraper>(published); }});
  const auto greet = [&](int socket) -> std::unique_ptr<Connection> {
    ucred peer{};
    socklen_t size = sizeof peer;
    if (::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || connections_of[peer.uid] >= kMostPerUser)
      return nullptr;
    std::string refusal = !cap_group                              ? "setting caps is turned off"
                          : is_in_group(socket, peer, *cap_group) ? ""
                                                                  : "you are not in the group " + options.cap_group;
    return std::make_unique<LocalCaller>(published, peer.uid, std::move(refusal), say, connections_of[peer.uid]);
  };
  try {
    if (options.has_socket)
      listener.add({listen_at(options.socket.empty() ? daemon_socket_path() : options.socket), 0, greet});
  } catch (const Error& error) {
    if (!options.socket.empty() || cap_group) throw;
    say(std::string("there is no socket for other users: ") + error.what());
  }
  // A counter's first sample is where Prometheus starts from, so the page has them all before anyone is told of it.
  std::int64_t due_ns = now_ns() + 3 * kTickNs;
  std::this_thread::sleep_for(std::chrono::nanoseconds(due_ns - now_ns()));
  say("metrics are at http://" + bound + "/metrics");
  while (signals.pending() == 0) {
    if (now_ns() >= due_ns) {
      view.update();
      const std::vector<LiveDevice>& latest = shares.update(view.devices());
      published.renew(latest, shares.groups);
      due_ns = now_ns() + kTickNs;
    }
    listener.serve(static_cast<double>(due_ns - now_ns()) * 1e-9);
  }
}

}  // namespace truewatt
