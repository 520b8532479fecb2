#pragma once

#include <map>
#include <string>
#include <thread>
#include "control/scoped_settings.hpp"
#include "live/setup.hpp"
#include "marks/layout.hpp"

namespace truewatt {

/// Something that moves settings while a command runs.
class Controller {
 public:
  virtual ~Controller() = default;
  /// Returns how long to wait for the next call. Throws an Error.
  virtual double steer() = 0;
};

/// Calls it until the thread is stopped. If it throws, the command goes on, and `failed` hears why.
std::jthread steer_in_background(Controller& controller, std::function<void(const Error&)> failed);

/// Moves the GPUs' caps, and below the lowest cap their clocks, so that together they draw `watts`.
std::unique_ptr<Controller> steer_by_budget(double watts, const std::vector<Device>& devices, Discovery discovery,
                                            const LiveOptions& options, ScopedSettings& scoped);

/// The best settings of each phase that is long enough, from a sweep's JSON; under "", those for all other time.
using PhasePlan = std::map<std::string, RequestedSettings>;
PhasePlan read_phase_plan(const std::string& path, const Say& say);
std::unique_ptr<Controller> steer_by_phase(const PhasePlan& plan, const std::vector<Device>& devices,
                                           const marks::Memory* marks, ScopedSettings& scoped);

}  // namespace truewatt
