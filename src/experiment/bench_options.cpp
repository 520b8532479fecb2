#include "experiment/bench_options.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace truewatt {
namespace {

Options::Take into_list(const std::string& flag, std::vector<double>& values, double least, bool whole) {
  return [=, &values](const std::string& text) {
    for (const std::string& item : split(text, ',')) {
      const double value = parse_number(item).value_or(0);
      if (value < least || value > 1024 || (whole && value != std::floor(value)))
        throw UsageError(
            fmt::format("{} {} is not a {}number from {:g} to 1024", flag, quote(item), whole ? "whole " : "", least),
            "give a list such as 1,4,16");
      values.push_back(value);
    }
  };
}

/// A stage that can be left out takes a bare 0.
Options::Take into_time(const std::string& flag, double& seconds) {
  return [=, &seconds](const std::string& text) {
    seconds = parse_number(text) == 0.0 ? 0 : parse_duration(text, flag);
    if (seconds < 0) throw UsageError(flag + " is below zero", "give a time such as 10s, or 0");
  };
}

void bind_server(Options& options, ServerOptions& server) {
  const Options::Section section(options, "Inference servers");
  options.text("--openai", "URL", "Drive this OpenAI-compatible server; a key is read from OPENAI_API_KEY", server.url)
      .excludes = "--region";
  const std::size_t first = options.all.size();
  options.text("--model", "NAME", "The model to ask for; by default the server's only one", server.model);
  options.reads(options.text("--prompts", "FILE", "One prompt per line, as text or JSON Lines", server.prompts_file));
  options.reads(options.text("--trace", "FILE", "Replay the arrivals and lengths of this trace", server.trace_file))
      .excludes = "--prompts";
  options.parsed("--trace-speed", "X,...", "Replay it so many times as fast",
                 into_list("--trace-speed", server.speeds, 0.001, false));
  options.count("--input-tokens", "Make up prompts of this length", 1, kMostMadeUpTokens, server.input_tokens)
      .excludes = "--prompts";
  options.count("--output-tokens", "Ask for answers of just this length", 1, kMostMadeUpTokens, server.output_tokens)
      .excludes = "--max-tokens";
  options.parsed("--concurrency", "N,...", "Requests at a time; 1 by default",
                 into_list("--concurrency", server.concurrencies, 1, true));
  options.parsed("--request-rate", "R,...", "Requests per second, at Poisson times",
                 into_list("--request-rate", server.rates, 0.01, false));
  options.count("--max-tokens", "Most output tokens per request; 256 by default", 1, 1'000'000, server.most_tokens);
  options.flag("--same-prompts", "Send prompts as they are, so that a cache can serve them", server.vary_prompts,
               false);
  options.duration("--timeout", "Longest wait for a request's next token; 120s by default", server.timeout_s);
  options.duration("--max-ttft", "The limit on the time to the first token",
                   [&](double s) { server.most_first_token_s = s; });
  options.duration("--max-tpot", "The limit on the time per output token",
                   [&](double s) { server.most_per_token_s = s; });
  for (std::size_t i = first; i < options.all.size(); ++i) options.all[i].needs = "--openai";
}

}  // namespace

void bind_bench(Options& options, BenchOptions& bench) {
  Protocol& p = bench.protocol;
  options.text("--region", "NAME", "Count each occurrence of this region as an iteration", bench.region);
  bind_live(options, bench.live);
  const Options::Section section(options, "Trials");
  options.count("--trials", "Least number of trials; 4 by default", 1, 10000, p.trials);
  options.duration("--trial-time", "Least work per trial; 5s by default, 7.5s for a server",
                   [&](double seconds) { p.trial_s = seconds; });
  options.count("--iterations", "Least iterations per trial, if they fit in 30 s; 32 by default", 1, 1'000'000,
                p.iterations);
  options.count("--phase-shifts", "Parts per trial; by default 8 for a part-time sensor", 1, 64, p.phase_shifts);
  options.parsed("--warm-up", "T", "Longest wait for a steady temperature; 120s by default",
                 into_time("--warm-up", p.most_warm_up_s));
  options.parsed("--idle", "T", "Time for each idle baseline; 2s by default", into_time("--idle", p.idle_s));
  options.number(
      "--precision", "P", "Add trials until the interval is this narrow, such as 1%", 0.001, 100,
      [&](double percent) { p.precision = percent / 100; }, "%");
  options.duration("--max-time", "Give up on --precision after this long; 600s by default", p.most_s).needs =
      "--precision";
  options.text("--setup", "LINE", "A shell line to run once, after the bare baseline", bench.setup);
  options.text("--cleanup", "LINE", "A shell line to run at the end, whatever happens", bench.cleanup);
  bind_server(options, bench.server);
}

std::vector<std::vector<std::string>> commands_of(const std::vector<std::string>& words, const BenchOptions& bench) {
  if (bench.is_server()) {
    if (!words.empty())
      throw UsageError("there is both a server and a command to measure",
                       "start the server with --setup, or leave out one");
    const ServerOptions& server = bench.server;
    if (server.prompts_file.empty() && server.trace_file.empty() && server.input_tokens == 0)
      throw UsageError("--openai needs something to ask", "add --prompts, --trace, or --input-tokens");
    if (server.trace_file.empty() && !server.speeds.empty())
      throw UsageError("--trace-speed needs a trace", "give it with --trace");
    if (!server.trace_file.empty() && server.input_tokens + server.output_tokens > 0)
      throw UsageError("a trace has its own lengths",
                       "leave out --input-tokens and --output-tokens; --max-tokens cuts its answers short");
    return {};
  }
  std::vector<std::vector<std::string>> commands(1);
  for (const std::string& word : words) {
    if (word == ":::")
      commands.emplace_back();
    else
      commands.back().push_back(word);
  }
  if (std::ranges::any_of(commands, [](auto& command) { return command.empty(); }))
    throw UsageError("there is no command to measure", "write it after --, and ::: between several; or give --openai");
  return commands;
}

}  // namespace truewatt
