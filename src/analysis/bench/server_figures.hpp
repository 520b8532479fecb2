#pragma once

namespace truewatt {

/// Tokens, latencies and phases of one load on a server, from the requests of its finished trials.
ServerFigures server_figures(const Measurement& recording, int subject, const Benchmark& benchmark,
                             const AnalysisOptions& options, std::vector<Warning>& warnings);

}  // namespace truewatt
