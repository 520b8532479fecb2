#include "llm/prompts.hpp"

#include <fmt/format.h>

#include "core/base/error.hpp"
#include "core/base/json_text.hpp"
#include "core/base/text.hpp"
#include "importers/io/line_reader.hpp"

namespace truewatt {
namespace {

nlohmann::json said_by_user(const nlohmann::json& text) {
  return nlohmann::json::array({{{"role", "user"}, {"content", text}}});
}

/// Null if it holds none.
nlohmann::json messages_in(const nlohmann::json& line) {
  if (line.is_string()) return said_by_user(line);
  if (!line.is_object()) return nullptr;
  for (const char* key : {"prompt", "text", "question", "instruction", "input"}) {
    if (line.contains(key) && line[key].is_string()) return said_by_user(line[key]);
  }
  const nlohmann::json messages = line.value("messages", nlohmann::json());
  const auto is_message = [](const nlohmann::json& one) { return one.is_object() && one.contains("role"); };
  return messages.is_array() && !messages.empty() && std::all_of(messages.begin(), messages.end(), is_message)
             ? messages
             : nullptr;
}

/// Such as a row of a trace of token counts.
bool is_row_of_numbers(std::string_view line) {
  return line.find_first_not_of("0123456789+-.,;:/TZ \t\r") == std::string_view::npos &&
         line.find_first_of(",;\t") != std::string_view::npos;
}

}  // namespace

std::vector<std::string> read_prompts(const std::string& path) {
  constexpr std::size_t kMostBytes = 1U << 30U;
  LineReader lines(path);
  std::vector<std::string> prompts;
  std::size_t bytes = 0;
  std::size_t numeric_rows = 0;
  bool is_json = path.ends_with(".jsonl") || path.ends_with(".json");
  while (const auto read = lines.next()) {
    const std::string_view line = *read;
    if (bytes > kMostBytes) throw Error(printable(path) + " holds over 1 GiB of prompts", "use a part of it");
    if (trim(line).empty()) continue;
    numeric_rows += is_row_of_numbers(line) ? 1 : 0;
    const nlohmann::json parsed = parse_json(line);
    is_json = is_json || (prompts.empty() && parsed.is_object());
    const nlohmann::json messages = is_json ? messages_in(parsed) : said_by_user(trim(line));
    if (messages.is_null()) {
      throw Error(fmt::format("{}: {} is no prompt", lines.place(), quote(line)),
                  R"(write each as {"prompt": "..."} or {"messages": [...]} on a line of its own)");
    }
    bytes += prompts.emplace_back(messages.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)).size();
  }
  if (prompts.empty()) throw Error(printable(path) + " holds no prompts", "write one per line, as text or as JSON");
  if (2 * numeric_rows > prompts.size())
    throw Error(printable(path) + " looks like a table of numbers, not like prompts",
                R"(give a trace of arrivals and lengths with --trace, or write each prompt as {"prompt": "..."})");
  return prompts;
}

}  // namespace truewatt
