// libtruewatt-papi.so: the running energy as PAPI's software-defined events. It measures from when it is loaded.
#include <dlfcn.h>
#include <sde_lib.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <memory>
#include <mutex>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "truewatt/measure.h"

namespace {

/// Tools take PAPI's values for integers.
constexpr double kMicrosPerUnit = 1e6;

class Events {
 public:
  /// Registers the events, or says on standard error why there are none.
  Events() : measurement_(start()) {
    const truewatt_running* first = truewatt_so_far(measurement_, nullptr);
    if (first == nullptr) {
      std::fprintf(stderr, "truewatt: PAPI gets no energy events: %s\n", truewatt_error());
      return;
    }
    // A name is all that a tool keeps of a counter, so it has to tell.
    papi_handle_t library = papi_sde_init(first->simulated != 0 ? "truewatt_simulated" : "truewatt");
    add(library, nullptr);
    for (int i = 0; const char* device = truewatt_device(measurement_, i); ++i) add(library, device);
  }

 private:
  struct Source {
    Events* events = nullptr;
    const char* device = nullptr;  ///< null for the total
    std::atomic<long long> energy_uj = 0;
    std::atomic<long long> power_uw = 0;
  };

  static truewatt_measurement* start() {
    const char* text = std::getenv("TRUEWATT_PAPI_OPTIONS");
    std::istringstream words(text != nullptr ? text : "");
    std::vector<std::string> options;
    for (std::string word; words >> word;) options.push_back(word);
    std::vector<const char*> list(options.size() + 1, nullptr);
    std::ranges::transform(options, list.begin(), [](const std::string& option) { return option.c_str(); });
    return truewatt_start(list.data());
  }

  void add(papi_handle_t library, const char* device) {
    Source& source = sources_.emplace_back();
    source.events = this;
    source.device = device;
    const auto add_one = [&](const char* event, int mode, papi_sde_fptr_t read, const char* description) {
      const std::string name = device != nullptr ? std::string(device) + "::" + event : event;
      if (papi_sde_register_counter_cb(library, name.c_str(), PAPI_SDE_RO | mode, PAPI_SDE_long_long, read, &source) !=
          SDE_OK) {
        std::fprintf(stderr, "truewatt: PAPI refused the event %s\nto fix: PAPI_VERBOSE=1 shows why\n", name.c_str());
        return;
      }
      papi_sde_describe_counter(library, name.c_str(), description);
    };
    add_one("energy_uj", PAPI_SDE_DELTA, read_energy, "Running energy in microjoules, not fitted to regions");
    add_one("power_uw", PAPI_SDE_INSTANT, read_power, "Power in microwatts, as the sensor last showed it");
  }

  static long long read_energy(void* source) { return updated(source).energy_uj; }
  static long long read_power(void* source) { return updated(source).power_uw; }

  static const Source& updated(void* parameter) {
    Source& source = *static_cast<Source*>(parameter);
    source.events->update(source);
    return source;
  }

  void update(Source& source) {
    // Asked before the lock, which another thread may have held at the fork.
    if (::getpid() != process_) return tell_once("this process is a fork\nto fix: read them in the parent, or exec");
    const std::lock_guard lock(mutex_);
    const truewatt_running* now = truewatt_so_far(measurement_, source.device);
    if (now == nullptr) return tell_once(truewatt_error());
    // The estimate steps back when power has fallen, and an unsigned difference would then wrap around.
    source.energy_uj = std::max(source.energy_uj.load(), std::llround(now->energy_j * kMicrosPerUnit));
    source.power_uw = std::llround(now->watts * kMicrosPerUnit);
  }

  /// PAPI gives a callback no way to fail.
  void tell_once(const char* why) {
    if (!has_told_.exchange(true)) std::fprintf(stderr, "truewatt: its PAPI events stand still: %s\n", why);
  }

  const pid_t process_ = ::getpid();
  truewatt_measurement* const measurement_;
  std::deque<Source> sources_;
  std::mutex mutex_;
  std::atomic<bool> has_told_ = false;
};

/// LD_PRELOAD also reaches launchers and shells, which must not each start a measurement.
bool is_preloaded_in_vain() {
  const char* preload = std::getenv("LD_PRELOAD");
  return preload != nullptr && std::string_view(preload).find("libtruewatt-papi") != std::string_view::npos &&
         ::dlsym(RTLD_DEFAULT, "PAPI_library_init") == nullptr;
}

/// Never destroyed: tools read their counters in exit handlers.
[[maybe_unused]] const Events* const kEvents = is_preloaded_in_vain() ? nullptr : std::make_unique<Events>().release();

}  // namespace
