#pragma once

#include <ostream>
#include <string>

#include "core/results/bench_result.hpp"
#include "report/json/json_writer.hpp"
#include "report/text/terminal.hpp"

namespace truewatt {

/// The schemas truewatt.bench/1 and truewatt.comparison/1, which docs/bench.md describes.
void write_bench_json(const BenchResult& result, std::ostream& out);
void write_comparison_json(const Comparison& comparison, std::ostream& out);
/// As members of the open object: what all of a recording's benchmarks share, and one of them.
void write_bench_setting(const BenchResult& result, JsonWriter& json);
void write_benchmark(const BenchResult& result, const Benchmark& benchmark, JsonWriter& json);

using Rows = std::vector<std::pair<std::string, std::string>>;
/// A benchmark's figures as labelled lines, for any kind of page.
Rows figures_of(const BenchResult& result, const Benchmark& benchmark);
std::string describe_comparison(const Comparison& comparison);

std::string render_bench(const BenchResult& result, const Style& style);
std::string render_bench_markdown(const BenchResult& result);
std::string render_comparison(const Comparison& comparison, const Style& style);

}  // namespace truewatt
