#include "cli/output_kind.hpp"

#include <fmt/format.h>

#include <array>
#include <fstream>

#include "core/base/text.hpp"

namespace truewatt {
namespace {

/// Our first packet describes track 1, where other writers start with clocks or a configuration.
bool starts_as_our_perfetto(std::string_view start) {
  const auto skip_field = [&](std::string_view tag) {
    if (!start.starts_with(tag)) return false;
    start.remove_prefix(tag.size());
    while (!start.empty() && static_cast<unsigned char>(start.front()) >= 0x80) start.remove_prefix(1);
    start.remove_prefix(start.empty() ? 0 : 1);
    return true;
  };
  return skip_field("\x0a") && skip_field("\xe2\x03") && start.starts_with("\x08\x01\x12");
}

}  // namespace

std::optional<OutputKind> kind_of_output(const std::string& path) {
  constexpr std::array kSchemas{"result",  "bench", "sweep", "profile", "comparison", "nodes",
                                "sensors", "top",   "limit", "restore", "tune",       "runs"};
  std::string start(std::size_t{1} << 16U, '\0');
  std::ifstream file(path, std::ios::binary);
  start.resize(file.read(start.data(), std::ssize(start)).gcount());

  const std::string without_blanks = join(words_of(start.substr(0, 200)), "");
  for (std::size_t i = 0; i < kSchemas.size(); ++i) {
    if (without_blanks.starts_with(fmt::format(R"({{"schema":"truewatt.{}/)", kSchemas.at(i))))
      return static_cast<OutputKind>(i);
  }
  if (start.starts_with("<!DOCTYPE html>") && contains(start, "\n<title>truewatt: ")) return OutputKind::kHtml;
  if (start.starts_with(R"(<svg xmlns="http://www.w3.org/2000/svg" class="truewatt-plot")")) return OutputKind::kPlot;
  if (start.starts_with("## ") && contains(start, "\n\n| Check | Result | Evidence |\n")) return OutputKind::kMarkdown;
  if (start.starts_with("time_s,duration_s,device,power_w,low_w,high_w,raw_w")) return OutputKind::kCurve;
  if (std::string_view(start)
          .substr(start.starts_with("node,") ? 5 : 0)
          .starts_with("name,count,duration_s,energy_j,low_j,"))
    return OutputKind::kRegionTable;
  if (start.starts_with("tenant,from,to,requests,estimated_requests,")) return OutputKind::kTenantTable;
  if (start.starts_with(
          "id,tenant,model,start,first_token,end,input_tokens,output_tokens,cached_tokens,estimated,energy_j,"))
    return OutputKind::kRequestTable;
  if (start.starts_with("id,started,kind,command,exit_status,") ||
      start.starts_with("runs,measured,failed,incomplete,"))
    return OutputKind::kRunTable;
  if (start.starts_with("(outside regions) ") || start.starts_with("(simulated);")) return OutputKind::kFolded;
  if (start.starts_with("name,start,end\nload,")) return OutputKind::kLoadTimes;
  return starts_as_our_perfetto(start) ? std::optional(OutputKind::kPerfetto) : std::nullopt;
}

}  // namespace truewatt
