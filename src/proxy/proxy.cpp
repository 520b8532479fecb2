#include "proxy/proxy.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include "core/base/text.hpp"
#include "live/running_work.hpp"
#include "platform/process/stop_signals.hpp"
#include "platform/processes.hpp"
#include "proxy/live_billing.hpp"
#include "proxy/relay.hpp"
#include "serve/listener.hpp"
#include "store/recording_format.hpp"

namespace truewatt {
namespace {

Url upstream_at(const std::string& text) {
  Url url = parse_url(text, "--upstream");
  if (url.is_secure)
    throw UsageError("--upstream must be plain HTTP",
                     "let the server listen on loopback without TLS, and end TLS in front of the proxy");
  if (!url.path.empty() && url.path != "/v1")
    throw UsageError("--upstream has a path, and the proxy passes paths on as they come",
                     "give the host and port alone, and the path to the clients");
  return url;
}

/// Each takes two descriptors.
std::size_t affordable_connections(std::size_t wanted) {
  constexpr rlim_t kForTheRest = 256;
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::clamp<rlim_t>(2 * wanted + kForTheRest, limit.rlim_cur, limit.rlim_max);
  ::setrlimit(RLIMIT_NOFILE, &limit);
  return std::min<std::size_t>(wanted, (std::max(limit.rlim_cur, kForTheRest + 2) - kForTheRest) / 2);
}

}  // namespace

int run_proxy(ProxyOptions options, const std::function<void(const std::string&)>& say,
              const std::function<int(Recorder&)>& conclude) {
  constexpr double kTickS = 0.25;
  constexpr double kDrainS = 30;
  const StopSignals signals;
  const Url upstream = upstream_at(options.upstream);
  std::string bound;
  Descriptor door = listen_on(options.listen, bound);
  std::string metrics_bound = bound;
  Descriptor metrics_door =
      options.metrics_listen.empty() ? Descriptor() : listen_on(options.metrics_listen, metrics_bound);
  const FoundServer server = find_server_at(upstream);
  if (is_this_machine(upstream.host) && parse_url(bound, "--listen").port == upstream.port &&
      (server.process == ::getpid() || server.process == 0))
    throw UsageError("--upstream is the proxy's own address", "give the server's, and let --listen name another port");
  std::optional<Discovery> discovery =
      open_sensors(options.live, [&](double /*waited_s*/) { return signals.pending() == 0; });
  if (!discovery) return 0;
  if (server.remote) discovery->warnings.push_back(*server.remote);
  choose_gpus_of(server.process, *discovery, options.live);
  for (const Warning& warning : discovery->warnings) say(printable(warning.message()));

  Ledger ledger(!options.live.sensors.simulate.empty());
  LiveBilling billing(ledger);
  Recorder recorder(*discovery, {"proxy", upstream.text}, options.live.recording(), nullptr,
                    [&](const std::vector<RawSample>& samples) { billing.take_samples(samples); });
  const TenantNames tenants(options.tenant_header, say);
  RequestMaker maker;
  std::vector<NamedRequest> finished;
  const auto note = [&](const Exchange& exchange) {
    if (exchange.has_failed) return ledger.count(Ledger::Mishap::kFailedRequest);
    const NamedRequest& request = finished.emplace_back(maker.request_of(exchange, recorder.now()));
    maker.learn_from(exchange, request);
    ledger.count(request);
    recorder.writer().note_request(request);
  };
  const Listening listening{tenants, [&] { return recorder.now(); }, note,
                            [&] { ledger.count(Ledger::Mishap::kUnreadConnection); },
                            [&] { ledger.count(Ledger::Mishap::kFailedRequest); }};
  {
    const std::size_t most = affordable_connections(options.most_connections);
    Relay relay(
        upstream, listening, [&] { return ledger.page(); }, most);
    relay.listen(std::move(door),
                 options.metrics_listen.empty() ? Relay::Offer::kUpstreamAndLocalMetrics : Relay::Offer::kUpstream);
    if (!options.metrics_listen.empty()) relay.listen(std::move(metrics_door), Relay::Offer::kMetrics);
    recorder.writer().note_run_fact(kProxyFact, 1);
    join_work(recorder);
    billing.start(recorder);
    say(fmt::format("passing http://{} on to {}, for up to {} connections", bound, upstream.text, most));
    say("metrics are at http://" + metrics_bound + "/metrics");

    const auto serve_until = [&](const auto& is_over) {
      while (signals.pending() == 0 && !is_over()) {
        for (const double due = recorder.now() + kTickS; recorder.now() < due;) relay.serve(due - recorder.now());
        relay.close_overdue();
        std::vector<NamedRequest> in_flight;
        relay.each_open(
            [&](const Exchange& exchange) { in_flight.push_back(maker.request_of(exchange, recorder.now())); });
        recorder.show_samples();
        billing.update(std::exchange(finished, {}), std::move(in_flight), recorder.now());
      }
      signals.clear();
    };
    serve_until([] { return false; });
    relay.stop_listening();
    if (relay.is_busy())
      say(fmt::format("waiting up to {:g} s for the requests in flight; Ctrl-C cuts them off", kDrainS));
    const double until = recorder.now() + kDrainS;
    serve_until([&] { return !relay.is_busy() || recorder.now() > until; });
  }
  recorder.work_ended(0);
  billing.stop();
  return conclude(recorder);
}

}  // namespace truewatt
