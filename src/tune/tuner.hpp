#pragma once

#include <functional>

#include "core/results/receipt.hpp"
#include "tune/plant.hpp"
#include "tune/policy/policy.hpp"
#include "tune/rhythm.hpp"

namespace truewatt {

/// The end of a step of the job, or of some tokens of a server.
struct Step {
  int name = 0;
  double end = 0;
  double count = 1;
  std::optional<double> pace_s;  ///< if it is not the time since the step before, over the count
};

/// Cuts a run into stretches of whole steps, shows them to the policy, and applies what that chooses. Whenever steps
/// stop coming, or change their pace, it goes back to the original setting: what runs then is unknown.
class Tuner {
 public:
  static constexpr double kShortestStretchS = 0.4;

  Tuner(Plant& plant, double most_slowdown, double shortest_stretch_s = kShortestStretchS);

  struct News {
    double now = 0;
    std::vector<Step> steps;
    std::optional<int> running;  ///< the name of a long step that has begun
    bool is_late = false;        ///< a server is breaking its limit on latency
    bool must_wait = false;      ///< so that nothing new is tried
  };
  /// Throws what the plant throws.
  void advance(const News& news);
  /// After the plant has failed, and gone back to what it found. Then only `finish` may be called.
  void give_up(double now);
  /// Ends the last stretch, and leaves the plant as it is.
  [[nodiscard]] Receipt finish(double now, double used_j, const std::function<std::string(int)>& region_of);

 private:
  struct Taken {
    Interval time;
    double count;
    double pace_s;
    bool is_settled;
  };

  void take(const Step& step, double now);
  /// With the steps up to `count`. The rest stay for the next stretch.
  void end_stretch(std::size_t count, bool is_late = false);
  void start_stretch(int name, Rungs setting, double now);
  void break_off(double until, double now);
  [[nodiscard]] std::span<const Taken> settled(std::size_t count) const;
  [[nodiscard]] bool has_changed_pace() const;
  [[nodiscard]] bool has_enough_steps(double length_s);
  [[nodiscard]] double wanted_length_s(double now) const;

  Plant& plant_;
  Policy policy_;
  double most_slowdown_;
  double shortest_stretch_s_;
  Rungs setting_;
  double settled_at_ = 0;
  std::optional<int> name_;  // nothing during a pause
  std::vector<Taken> steps_;
  std::optional<double> last_end_;
  int last_name_ = 0;
  bool has_just_changed_ = false;
  std::map<int, Rhythm> rhythms_;
  Rhythm::Pattern pattern_;    // of the present name
  std::size_t looked_at_ = 0;  // how many steps the stretch had then
};

}  // namespace truewatt
