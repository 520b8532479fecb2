#pragma once

#include <array>
#include <cstddef>

namespace truewatt {

/// The priors, thresholds and cost limits that the stages of the estimator share. Those of one function alone, of tick
/// recovery and of `characterize` stand beside their code. "Tuned" means set by hand against the cases of
/// benchmarks/evidence/coverage.py and the real recordings of docs/accuracy.md. Symbols are those of docs/method.md.
struct EstimatorOptions {
  /// A log-normal prior, cut off at both ends.
  struct Hyperprior {
    double median;
    double log_sd;
    double least;
    double most;
  };
  static constexpr Hyperprior share_of_peak(double median) { return {median, 2, 5e-4, 3}; }
  struct ModelSd {
    double delay_s;
    double log_width;
  };

  struct Priors {
    /// In the order of NoiseParameters::Term, as shares of S unless that says otherwise. Tuned. Readings often cannot
    /// tell w from e. As w gives the wider intervals, the tighter prior is on e.
    std::array<Hyperprior, 8> noise{{
        share_of_peak(0.03),     // w, busy
        share_of_peak(0.01),     // w, at rest
        share_of_peak(0.03),     // u, busy
        share_of_peak(0.01),     // u, at rest
        share_of_peak(0.02),     // d
        {2e-3, 1.2, 2e-5, 0.3},  // sigma
        {5.0, 1.2, 0.5, 300},    // the time constant of u
        {0.3, 1.0, 0.02, 3},     // a(t) at rest
    }};
    // Of a level about its parent's, in S, before that is learned. Tuned.
    double level_sd = 0.5;
    double nested_level_sd = 0.2;
    double free_level_sd =
        2;  ///< for the root, and before and after the work: so wide that it only keeps the fit solvable
    double slow_time_s = 5;  ///< the time constant of d is the longer of these two. Tuned.
    double slow_time_readings = 50;
    double gap_sd = 0.4;  ///< of mean power over a gap in the readings, in S. Tuned.

    // A log's stamps alone shift the delay by milliseconds from one tool or machine to the next. Tuned.
    ModelSd given_model{1e-3, 0.002};  ///< a width is typed with three digits
    ModelSd preset_model{5e-3, 0.1};
    ModelSd guessed_model{10e-3, 0.2};
    double unknown_log_width_sd = 0.7;  ///< when a guessed filter is fitted: a factor of two
    double student_freedom = 4;         ///< heavy tails, so that clear evidence can overrule a preset

    // Real power takes up to 2 ms to move in the meter traces, which is like coming up to 1 ms late.
    double edge_lag_s = 0.5e-3;
    double most_edge_lag_s = 2e-3;
    double longest_queue_s = 2;  ///< by which work may follow its marks
    /// Of a segment: from idle, recorded cards take 0.1 s to rise into kernels of 2 s or more.
    double ramp_share = 0.05;
    double ramp_depth = 0.2;              ///< by which power falls short of its level meanwhile
    double power_nonlinearity = 0.005;    ///< what gain and offset leave unexplained against the meter traces
    double own_scale_error = 0.0005;      ///< no sensor follows its model exactly, even in its own watts. Tuned.
    double counter_nonlinearity = 0.001;  ///< assumed: no recording has a counter beside a meter
    double most_lost_per_read_s = 0.01;   ///< by a counter, as reported for one RTX 4090
    double largest_swing_w = 700;         ///< the H100's limit
  } priors;

  /// All are tuned.
  struct Thresholds {
    double part_time = 0.3;              ///< a sensor is part-time if it misses this share of the time
    std::size_t edges_to_refine = 8;     ///< fewer cannot tell the sensor's response from the load's own ramp
    std::size_t readings_to_judge = 20;  ///< fewer neither overrule a model nor show a queue
    /// A model is ruled out by this log Bayes factor. Real readings follow no model exactly, so it grows with them.
    double log_bayes_factor = 8;
    double log_bayes_factor_per_reading = 0.03;
    double overruling_residual = 0.7;  ///< of the expected model's, which one that overrules it must stay below
    double poor_fit = 0.25;            ///< residual, as a share of the readings' standard deviation
    /// Regions explain the readings if they raise the log likelihood by this. One that matters shows at most edges.
    double informative = 10;
    double informative_per_edge = 0.6;
    double alike_width = 0.05;  ///< two models this close, in both, are one
    double alike_delay_s = 2e-3;
    double least_log_width_sd = 0.004;
    double ordinary_innovation = 4;    ///< squared, in standard deviations; a larger one inflates the process noise
    double peak_span_s = 0.095;        ///< the shortest mean that counts as a peak: a little under most sensors' period
    double negligible_unseen = 0.005;  ///< the share of a burst that inflation may cost the estimate

    // Aliasing shows as a slow, regular swing.
    double aliasing_swing = 0.1;         ///< at least this, in S
    double aliasing_cycle_spread = 0.2;  ///< three cycles in four lie this close to the median one
    double aliasing_least_cycle = 4;     ///< readings
    double aliasing_most_cycle = 1000;   ///< no load keeps step with a sensor more exactly than this

    std::size_t readings_to_sum = 100;    ///< over as many, a filter only moves energy in time
    double readings_of_long_log = 10000;  ///< from here on, finding the ticks changes nothing
    double sparse_poll_s = 0.5;           ///< a counter read this seldom needs power readings for its ends
  } thresholds;

  /// These trade time and memory against the last digits.
  struct Costs {
    double readings_per_block = 1200;
    double readings_per_labelled_block = 6000;  ///< levels are shared only within a block
    double polls_per_block = 60000;
    double edges_per_block = 3e6;
    double context_readings = 40;        ///< on each side of a block, so that its ends are as sure as its middle
    double most_context_readings = 300;  ///< for a long filter
    double probed_polls = 60000;         ///< to identify the sensor
    double glanced_polls = 10000;        ///< where its model hardly matters
    std::size_t sampled_readings = 500;  ///< for searches, which fit many times
    int most_levels = 256;
    std::size_t itemised_queries = 5000;  ///< later regions keep their interval, but not its sources
    int levels_searched = 12;             ///< above this, searches fit their pattern as one
    double open_windows = 14;             ///< a fit's cost grows with the square of this
    double open_windows_searched = 40;
    std::size_t least_draws = 32;  ///< make an interval's width good to 12%
    std::size_t most_draws = 160;
    std::size_t draws_times_steps = 300000;
    std::size_t fast_draws = 16;  ///< this and the next two are for Effort::kFast
    double decimated_spacing_s = 0.11;
    double least_decimated_readings = 1000;
  } costs;
};

/// A constant, since no user changes it and the inner loops are compiled against it.
inline constexpr EstimatorOptions kEstimator;

/// kFast is for one device of very many: the prior is not refined, and quick readings are decimated.
enum class Effort { kFull, kFast };

/// kQueued if work may run some time after its marks.
enum class MarkTiming { kPrompt, kQueued };

}  // namespace truewatt
