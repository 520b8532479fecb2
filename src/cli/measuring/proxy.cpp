#include "proxy/proxy.hpp"

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/measuring/killed_runs.hpp"
#include "cli/measuring/watching_command.hpp"

namespace truewatt {
namespace {

class Proxy final : public WatchingCommand {
 public:
  Proxy() : WatchingCommand("proxy", "Give each request to an OpenAI-compatible server its energy") {
    options.text("--upstream", "URL", "The server, such as http://127.0.0.1:8000", proxy_.upstream).required = true;
    options.text("--listen", "HOST:PORT", "Where clients connect; 127.0.0.1:9744 by default", proxy_.listen);
    options.text("--tenant-header", "NAME",
                 "The header that names the tenant; by default, a salted hash of the key does", proxy_.tenant_header);
    options.text("--metrics-listen", "HOST:PORT", "Serve /metrics here, and pass the server's own on",
                 proxy_.metrics_listen);
    options.count("--max-connections", "Most clients at a time; 4096 by default", 1, 100'000, proxy_.most_connections);
    bind_live(options, proxy_.live);
    bind_json({OutputKind::kResult});
  }

  int act(const Words& /*tail_words*/) override {
    check_outputs(proxy_.live.record.output, proxy_.live.record.force);
    print(stderr, describe_killed_runs(Killed::kNew));
    return run_proxy(proxy_, print_progress, [this](Recorder& recorder) { return conclude(recorder); });
  }

 private:
  ProxyOptions proxy_;
};

}  // namespace

std::unique_ptr<Command> proxy_command() { return std::make_unique<Proxy>(); }

}  // namespace truewatt
