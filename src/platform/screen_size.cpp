#include "platform/screen_size.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include "core/base/text.hpp"
#include "platform/host.hpp"

namespace truewatt {

ScreenSize screen_size() {
  winsize told{};
  if (::ioctl(STDOUT_FILENO, TIOCGWINSZ, &told) == 0 && told.ws_col > 0 && told.ws_row > 0)
    return {told.ws_col, told.ws_row};
  ScreenSize size;
  for (const auto& [name, length] : {std::pair{"COLUMNS", &size.columns}, {"LINES", &size.rows}}) {
    const double given = parse_number(environment(name).value_or("")).value_or(0);
    if (given >= 1 && given <= 2000) *length = static_cast<std::size_t>(given);
  }
  return size;
}

}  // namespace truewatt
