// Usage: standin-job KIND SECONDS [KIND SECONDS]...
// Does as much work on stand-in GPU 0 as takes that long at full power, each part marked as a region of its kind.
// Under a cap, "compute" slows at once, and "memory" only below 400 W.
#include <algorithm>
#include <cmath>
#include <string>
#include <thread>

#include "settings.hpp"
#include "true_power.hpp"
#include "truewatt/truewatt.h"

int main(int argc, char** argv) {
  standin::TruePower truth;
  const standin::Settings settings;
  for (int i = 1; i + 1 < argc; i += 2) {
    const bool is_compute = std::string(argv[i]) == "compute";
    truewatt_begin_synced(argv[i]);
    double last_w = 0;
    for (double left_s = std::atof(argv[i + 1]); left_s > 0;) {
      const double start = standin::now();
      const double watts = std::min(settings.of(0).limit_mw / 1e3, is_compute ? 700.0 : 550.0);
      const double speed = is_compute ? std::pow((watts - 185) / 515, 0.4) : std::min((watts - 100) / 300, 1.0);
      if (watts != last_w) truth.add({start, 0, last_w = watts});
      std::this_thread::sleep_for(std::chrono::duration<double>(std::min(left_s / speed, 0.02)));
      left_s -= speed * (standin::now() - start);
    }
    truewatt_end_synced(argv[i]);
  }
  truth.add({standin::now(), 0, standin::kIdleWatts});
}
