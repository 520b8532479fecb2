#include "cli/help/catalog.hpp"

#include "cli/commands.hpp"

namespace truewatt {

const std::vector<CommandGroup>& catalog() {
  static const std::vector<CommandGroup> kGroups{
      {"Start here",
       {{demo_command, {"truewatt demo"}},
        {sensors_command, {"truewatt sensors"}},
        {explain_command, {"truewatt explain unresolved", "truewatt explain"}}}},
      {"Measure",
       {{run_command, {"truewatt run -- python train.py", "truewatt run --torch -o train.twr -- python train.py"}},
        {record_command, {"truewatt record --pid 1234", "truewatt record --duration 10min -o server.twr"}},
        {bench_command,
         {"truewatt bench -- python old.py ::: python new.py",
          "truewatt bench --openai http://127.0.0.1:8000 --input-tokens 500 --output-tokens 100"}},
        {proxy_command, {"truewatt proxy --upstream http://127.0.0.1:8000 -o requests.twr"}},
        {mark_command, {"truewatt mark begin prepare", "truewatt mark end prepare"}}}},
      {"Understand a result",
       {{analyze_command, {"truewatt analyze train.twr", "truewatt analyze nvidia-smi.csv --regions phases.csv"}},
        {compare_command, {"truewatt compare old.twr new.twr", "truewatt compare old.json new.json --fail-above 5%"}},
        {plot_command, {"truewatt plot train.twr", "truewatt plot train.twr -o power.svg"}},
        {report_command, {"truewatt report train.twr -o train.html", "truewatt report train.twr --methods"}},
        {export_command, {"truewatt export train.twr -o power.csv", "truewatt export train.twr -o train.pftrace"}},
        {runs_command, {"truewatt runs", "truewatt runs --since 30d"}},
        {nodes_command, {"truewatt nodes jobs/"}}}},
      {"Save energy",
       {{tune_command, {"sudo truewatt tune --max-slowdown 5% --torch -- python train.py"}},
        {sweep_command, {"sudo truewatt sweep --power 200W:700W:100W -- python step.py"}},
        {limit_command, {"sudo truewatt limit --power 250W -- python train.py"}},
        {restore_command, {"sudo truewatt restore"}}}},
      {"Watch a machine",
       {{top_command, {"truewatt top", "truewatt top --simulate h100"}},
        {serve_command, {"truewatt serve", "sudo truewatt serve --listen 0.0.0.0:9743"}}}},
      {"Set up",
       {{characterize_command,
         {"truewatt characterize", "truewatt characterize nvidia-smi.csv --regions bursts.csv --json card.json"}},
        {load_command, {"truewatt run -- truewatt load --busy 300ms --rest 200ms --count 6"}},
        {manual_command, {"truewatt manual man | man -l -", "source <(truewatt manual bash)"}}}},
  };
  return kGroups;
}

std::vector<std::unique_ptr<Command>> all_commands() {
  std::vector<std::unique_ptr<Command>> commands;
  for (const CommandGroup& group : catalog()) {
    for (const CatalogEntry& entry : group.entries) commands.emplace_back(entry.make())->examples = entry.examples;
  }
  return commands;
}

}  // namespace truewatt
