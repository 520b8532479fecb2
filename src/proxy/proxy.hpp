#pragma once

#include <functional>
#include <string>

#include "live/setup.hpp"

namespace truewatt {

struct ProxyOptions {
  LiveOptions live;
  std::string upstream;
  std::string listen = "127.0.0.1:9744";
  std::string metrics_listen;  ///< empty to serve them beside the requests, to this machine alone
  std::string tenant_header;
  std::size_t most_connections = 4096;
};

/// Returns on SIGINT, SIGTERM or SIGHUP, once the requests in flight have ended, with what `conclude` makes of the
/// recording. Throws an Error.
int run_proxy(ProxyOptions options, const std::function<void(const std::string&)>& say,
              const std::function<int(Recorder&)>& conclude);

}  // namespace truewatt
