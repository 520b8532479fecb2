#pragma once

#include <string>
#include "control/journal.hpp"
#include "live/setup.hpp"

namespace truewatt {

struct ServeOptions {
  LiveOptions live;
  std::string listen = "127.0.0.1:9743";
  std::string socket;  ///< empty for the usual place, if that can be written
  bool has_socket = true;
  std::string cap_group;
  std::string kubernetes_node;
  bool dcgm_names = false;
};

/// Returns on SIGINT, SIGTERM or SIGHUP. Throws an Error.
void serve(ServeOptions options, const Say& say);

}  // namespace truewatt
