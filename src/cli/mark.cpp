#include "cli/commands.hpp"
#include "truewatt/truewatt.h"

namespace truewatt {

int mark_command(const MarkArguments& arguments) {
  (arguments.edge == "begin" ? truewatt_begin : truewatt_end)(arguments.name.c_str());
  return 0;
}

}  // namespace truewatt
