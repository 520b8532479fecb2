#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "serve/daemon.hpp"

namespace truewatt {
namespace {

class Serve final : public Command {
 public:
  Serve() : Command("serve", "Serve metrics to Prometheus, and sensors to users without root") {
    options.text("--listen", "HOST:PORT", "Where to serve /metrics; 127.0.0.1:9743 by default", serve_.listen);
    options.flag("--dcgm-names", "Also serve dcgm-exporter's names, for existing dashboards", serve_.dcgm_names);
    options.text("--kubernetes", "NODE", "Name the pods of this node; for use in a pod", serve_.kubernetes_node);
    options.text("--socket", "PATH", "The socket for local users; /run/truewatt/socket by default", serve_.socket);
    options.flag("--no-socket", "Offer no such socket", serve_.has_socket, false).excludes = "--socket";
    options.text("--cap-group", "GROUP", "Let this group set power caps through the socket", serve_.cap_group)
        .excludes = "--no-socket";
    options.list("--gpu", "N,...", "Total only these GPUs, by index or UUID", serve_.live.selection.gpus);
    bind_sampling(options, serve_.live);
  }

  int act(const Words& /*tail_words*/) override {
    serve(serve_, print_progress);
    return 0;
  }

 private:
  ServeOptions serve_;
};

}  // namespace

std::unique_ptr<Command> serve_command() { return std::make_unique<Serve>(); }

}  // namespace truewatt
