#pragma once

#include <random>

#include "core/data/power_curve.hpp"
#include "tune/clean_power.hpp"
#include "tune/tuner.hpp"

namespace truewatt {

/// How one kind of step answers to a card's cap. Between the points it is linear.
struct Response {
  struct Point {
    double cap_w;
    double step_s;
    double watts;
  };
  [[nodiscard]] Point at(double cap_w) const;

  std::vector<Point> points;  ///< with rising caps
};

/// A made-up one. The card would draw `wanted_w`, and its clock falls with the cube root of the power above idle.
/// A step slows once the clock is below the share `needed_clock` of its highest.
Response modelled_response(double step_s, double idle_w, double wanted_w, double needed_clock, double least_w,
                           double most_w);

/// Cards that do not exist, behind modelled sensors, on a clock of their own.
class SimulatedCards final : public Plant {
 public:
  SimulatedCards(std::size_t count, double least_w, double most_w, const SensorModel& sensor, unsigned seed);

  /// Lets time pass, with all cards together at this power.
  void run(double seconds, double watts);
  [[nodiscard]] double cap_w(std::size_t card) const { return caps_w_[setting_.caps[card]]; }
  [[nodiscard]] double found_w() const { return caps_w_.front(); }
  [[nodiscard]] double now() const { return now_; }
  [[nodiscard]] double joules() const { return truth_.energy(0, now_); }

  [[nodiscard]] Rungs deepest() const override;
  bool apply(const Rungs& setting) override { return setting_ = setting, true; }
  [[nodiscard]] std::optional<double> watts(Interval time) override { return power_.watts(time); }
  [[nodiscard]] double settling_s() const override { return kCapSettlingS; }
  [[nodiscard]] double response_s() const override { return power_.response_s(); }
  [[nodiscard]] Words describe(const Rungs& setting) const override;

 private:
  std::vector<double> caps_w_;
  Rungs setting_;
  SensorModel sensor_;
  PowerCurve truth_;
  SensorView view_{truth_, sensor_};
  CleanPower power_;
  std::mt19937 random_;
  double now_ = 0;
  double next_tick_ = 0;
  double shown_w_ = 0;
  long polls_ = 0;
};

/// Real time, as it would have passed if a command's GPU were that simulated card: each cap stretches it.
class SimulatedCommand {
 public:
  explicit SimulatedCommand(const std::string& preset);
  /// Times may go back a little.
  double simulated_time(double real_s);

  Response response;
  SimulatedCards cards;
  double untuned_s = 0;

 private:
  PowerCurve pace_;
};

struct SimulatedJob {
  struct Part {
    std::vector<Response> cards;  ///< they work in step, and idle until the slowest is done
    std::size_t steps = 0;
    int name = 0;  ///< -1 for work that makes no marks
  };

  std::vector<Part> parts;  ///< one after the other
  double idle_w = 0;
  SensorModel sensor;
  double noise = 0;  ///< of each step's time and power
  double drift = 0;  ///< by which steps grow longer from the first to the last
  unsigned seed = 1;
  double unevenness = 0;  ///< more noise of its time alone, as from batches of unlike size
};

/// Steps that are bound by arithmetic and steps that are bound by memory, in turns, on that preset's card.
SimulatedJob example_job(const std::string& preset);

/// The receipt has the truth beside what was measured.
Receipt tune_simulated(const SimulatedJob& job, double most_slowdown);

}  // namespace truewatt
