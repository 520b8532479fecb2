#include <algorithm>
#include <map>
#include "core/base/text.hpp"
#include "importers/common/word_table.hpp"
#include "importers/readers.hpp"

namespace truewatt {
namespace {

struct MonitorField {
  const char* name;
  Quantity quantity;
  const char* unit = "W";
};

void put_fields(LogBuilder& builder, const WordTable& table, const Device& gpu,
                std::initializer_list<MonitorField> fields) {
  for (const MonitorField& field : fields) {
    if (!table.has(field.name)) continue;
    const std::string_view cell = table.cell(field.name);
    builder.put(gpu, {field.name, field.quantity, field.unit},
                is_status(field.quantity) ? parse_number(cell) : read_amount(cell, field.unit));
  }
}

/// The second line of a heading has the units.
bool take_heading(std::string_view line, WordTable& table) {
  if (!trim(line).starts_with('#')) return false;
  if (contains(lower(line), "gpu")) table.name_columns(trim(line));
  return true;
}

}  // namespace

void read_dmon(LogBuilder& builder) {
  WordTable table;
  while (const auto line = builder.next_line()) {
    if (take_heading(*line, table) || !table.take_row(words_of(*line), builder)) continue;
    if (!parse_number(table.cell("gpu"))) {
      builder.skip(quote(trim(*line)) + " is no row of dmon", "keep other output out of the log");
      continue;
    }
    put_fields(builder, table, logged_gpu(table.cell("gpu")),
               {{"pwr", Quantity::kDefaultPower},
                {"gtemp", Quantity::kTemperature},
                {"mtemp", Quantity::kMemoryTemperature},
                {"sm", Quantity::kUtilization},
                {"fb", Quantity::kMemoryUsed},
                {"pclk", Quantity::kCoreClock},
                {"mclk", Quantity::kMemoryClock}});
  }
}

/// A row tells how busy a process was since the poll before.
void read_pmon(LogBuilder& builder) {
  struct Polls {
    std::vector<std::string> processes;
    Interval time{-1, 0};
  };
  WordTable table;
  std::map<std::string, Polls> polls;
  while (const auto line = builder.next_line()) {
    if (take_heading(*line, table) || !table.take_row(words_of(*line), builder)) continue;
    if (!builder.now() && !builder.options.interval_s)
      throw OptionError(OptionError::Option::kInterval, builder.lines.place() + ": there is no time column",
                        "log with nvidia-smi pmon -o DT, or give --interval 1s");
    const std::string gpu = logged_gpu(table.cell("gpu")).id;
    const std::string process(table.cell("pid"));
    Polls& own = polls[gpu];
    const bool is_first = own.processes.empty();
    if (is_first || (builder.now() ? *builder.now() > own.time.end : std::ranges::count(own.processes, process) > 0)) {
      const double now = builder.now().value_or(is_first ? 0 : own.time.end + builder.options.interval_s.value_or(0));
      own = {{}, {is_first ? now : own.time.end, now}};
    }
    own.processes.push_back(process);
    if (const double pid = parse_number(process).value_or(0); pid > 0 && pid < 1e9)
      builder.log.processes.push_back({gpu, static_cast<int>(pid), std::string(table.cell("command")), own.time,
                                       parse_number(table.cell("sm")).value_or(0) / 100});
  }
}

/// A row starts with two words, such as "GPU 0". MIG instances, "GPU-I 3", repeat their card's power.
void read_dcgmi(LogBuilder& builder) {
  WordTable table;
  while (const auto line = builder.next_line()) {
    std::vector<std::string> words = words_of(*line);
    if (contains(lower(*line), "entity")) table.name_columns(trim(*line));
    if (words.size() < 2 || lower(words.front()) != "gpu") continue;
    words.erase(words.begin());
    if (!table.take_row(std::move(words), builder)) continue;
    put_fields(builder, table, logged_gpu(table.cell("entity")),
               {{"POWER", Quantity::kDefaultPower},
                {"POWINST", Quantity::kInstantPower},
                {"TOTEC", Quantity::kEnergy, "mJ"},
                {"TMPTR", Quantity::kTemperature},
                {"GPUTL", Quantity::kUtilization},
                {"SMCLK", Quantity::kCoreClock},
                {"FBUSD", Quantity::kMemoryUsed}});
  }
}

}  // namespace truewatt
