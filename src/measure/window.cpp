#include "measure/window.hpp"

#include <unistd.h>

#include <chrono>
#include <thread>

#include <cmath>
#include "analysis/device/selection.hpp"
#include "analysis/for_plot.hpp"
#include "analysis/measurement_analysis.hpp"
#include "core/base/error.hpp"
#include "core/base/statistics.hpp"
#include "measure/session.hpp"
#include "platform/clock.hpp"
#include "platform/quiet_threads.hpp"
#include "record/marks/mark_memory.hpp"

namespace truewatt {
namespace {

/// Sampling goes on this long after the last window, so that the next step of a loop need not wait for it to start.
constexpr std::int64_t kLingerNs = 3'000'000'000;

/// What the windows of one process share. It is never destroyed, and a forked child gets a new one.
struct Shared {
  static Shared& get();

  void end_session() {
    if (const auto session = std::exchange(current, nullptr)) session->finish();
  }

  /// With no caller to tell, a failed disk shows when a window's result is read.
  void end_session_quietly() {
    try {
      end_session();
    } catch (const std::exception&) {
    }
  }

  void end_when_unused(const std::weak_ptr<Session>& session) {
    for (;; std::this_thread::sleep_for(std::chrono::milliseconds(250))) {
      const std::lock_guard lock(mutex);
      if (current == nullptr || current != session.lock()) return;
      if (open_windows == 0 && now_ns() - last_close_ns > kLingerNs) end_session_quietly();
    }
  }

  void start_session(const LiveOptions& options) {
    current = std::make_shared<Session>(options, marks.get());
    std::erase_if(sessions, [](const auto& session) { return session.expired(); });
    sessions.push_back(current);
    const QuietThreads quiet;
    std::thread([this, session = sessions.back()] { end_when_unused(session); }).detach();
    // Registered anew after the drivers have been loaded, so as to run before their own exit handlers.
    if (!std::exchange(will_clean_up, true)) std::atexit([] { get().clean_up(); });
  }

  void clean_up() {
    const std::lock_guard lock(mutex);
    end_session_quietly();
    for (const auto& weak : sessions) {
      if (const auto session = weak.lock()) session->remove_scratch_file();
    }
  }

  const pid_t process = ::getpid();
  const MarkMemory marks;
  std::mutex mutex;
  std::shared_ptr<Session> current;
  std::vector<std::weak_ptr<Session>> sessions;
  int open_windows = 0;
  std::int64_t last_close_ns = 0;
  bool will_clean_up = false;
};

Shared& Shared::get() {
  static std::atomic<Shared*> instance = nullptr;
  Shared* seen = instance.load();
  if (seen != nullptr && seen->process == ::getpid()) return *seen;
  auto fresh = std::make_unique<Shared>();
  return instance.compare_exchange_strong(seen, fresh.get()) ? *fresh.release() : *seen;
}

bool sample_alike(const LiveOptions& a, const LiveOptions& b) {
  return a.sensors == b.sensors && a.sensor_model == b.sensor_model && a.record.rate_hz == b.record.rate_hz;
}

}  // namespace

Window::Window(const std::vector<std::string>& settings, Edges edges) : owner_(::getpid()), edges_(edges) {
  LiveOptions live;
  Options options;
  bind_live(options, live);
  options.apply(settings);
  analysis_.selection = live.selection;
  if (edges == Edges::kRunning && !live.record.output.empty())
    throw UsageError("a window keeps no recording of its own", "put the windows inside a measurement with an output");
  if (edges == Edges::kRunning) live.selection = {};  // the next window may choose otherwise

  Shared& shared = Shared::get();
  const std::lock_guard lock(shared.mutex);
  const bool suits = shared.current != nullptr && sample_alike(live, shared.current->options());
  if (shared.open_windows == 0 && (edges == Edges::kAtRest || !suits)) shared.end_session_quietly();
  if (shared.current == nullptr) {
    shared.start_session(live);
    is_whole_session_ = edges == Edges::kAtRest;
  } else if (!live.record.output.empty() || !(suits || sample_alike(live, {}))) {
    throw UsageError("a measurement is running already, with another output or other sensor options",
                     "give those options to the outermost one alone");
  }
  session_ = shared.current;
  ++shared.open_windows;
  start_ns_ = is_whole_session_ ? session_->start_ns() : now_ns();
  at_start_ = (is_whole_session_ ? session_->first_moment() : session_->moment()).energy;
}

Window::~Window() {
  if (owner_ != ::getpid()) {
    // Its threads did not come along with the fork, and its file is the parent's.
    static auto& inherited = *std::make_unique<std::vector<std::shared_ptr<Session>>>().release();
    inherited.push_back(std::move(session_));
    return;
  }
  try {
    close();
  } catch (const std::exception&) {
  }
}

void Window::check_owner() const {
  if (owner_ != ::getpid())
    throw UsageError("this measurement belongs to the parent process", "stop it there, or start one after the fork");
}

void Window::require_open() const {
  if (end_ns_ != 0) throw UsageError("this measurement has ended", "read its result");
}

std::vector<std::string> Window::counted_devices() {
  check_owner();
  const std::lock_guard lock(mutex_);
  require_open();
  const Selection selection = merge(analysis_.selection, session_->options().selection);
  const Exclusions left_out = select_devices(session_->devices(), selection, true);
  std::vector<std::string> ids;
  for (std::size_t i = 0; i < left_out.size(); ++i) {
    if (!left_out[i]) ids.push_back(session_->devices()[i].id);
  }
  return ids;
}

Window::SoFar Window::so_far(std::optional<std::string_view> device) {
  check_owner();
  const std::lock_guard lock(mutex_);
  require_open();
  const Session::Moment now = session_->moment();
  const Selection selection = merge(analysis_.selection, session_->options().selection);
  const Exclusions left_out = select_devices(session_->devices(), selection, true);
  SoFar found{.duration_s = static_cast<double>(now_ns() - start_ns_) * 1e-9, .simulated = session_->is_simulated()};
  const double factor = device ? 1 : selection.scaling.factor();  // as in a result, a device is never scaled
  double most_w = 0;
  for (std::size_t i = 0; i < left_out.size(); ++i) {
    if (left_out[i] || (device && session_->devices()[i].id != *device)) continue;
    if (now.watts[i] > most_w) std::tie(most_w, found.rhythm) = std::pair(now.watts[i], now.rhythms[i]);
    const LiveReadings::UpToNow& start = at_start_[i];
    const LiveReadings::UpToNow& end = now.energy[i];
    // Until the sensor's next update, the running sum may stand still or step back, while the device draws power.
    const double least_j = now.watts[i] * std::min(found.duration_s, now.rhythms[i].period_s / 2);
    Energy own{std::max(end.joules - start.joules, least_j)};
    own.budget.add(ErrorSource::kEdgeLag, end.unshown);
    // A measurement that starts at rest has nothing in transit.
    if (!is_whole_session_) own.budget.add(ErrorSource::kEdgeLag, {start.unshown.above_j, start.unshown.below_j});
    own.budget.add(ErrorSource::kPosterior, kZ95 * std::sqrt(end.unseen_variance - start.unseen_variance));
    own.budget.add(ErrorSource::kNonlinearity, kEstimator.priors.power_nonlinearity * own.joules);
    found.energy += own.scaled(factor);
    found.watts += now.watts[i] * factor;
  }
  return found;
}

Result Window::interim_result() {
  check_owner();
  const std::lock_guard lock(mutex_);
  require_open();
  return analyze_measurement(session_->part(start_ns_, now_ns()), analysis_);
}

std::pair<double, double> Window::sensor_times_s() {
  check_owner();
  const std::lock_guard lock(mutex_);
  require_open();
  return {session_->response_s(), session_->tail_s()};
}

void Window::close_at(std::int64_t now) {
  if (end_ns_ != 0) return;
  end_ns_ = now;
  Shared& shared = Shared::get();
  const std::lock_guard lock(shared.mutex);
  shared.last_close_ns = now;
  const bool is_last = --shared.open_windows == 0;
  is_whole_session_ = is_whole_session_ && is_last;
  if (is_last && (edges_ == Edges::kAtRest || !session_->options().record.output.empty())) shared.end_session();
}

void Window::close() {
  const std::int64_t now = now_ns();
  check_owner();
  const std::lock_guard lock(mutex_);
  close_at(now);
}

const Result& Window::result(bool with_curve) {
  close();
  const std::lock_guard lock(mutex_);
  if (!result_) {
    const AnalysisOptions asked = is_whole_session_ ? AnalysisOptions{} : analysis_;
    result_ = analyze_measurement(is_whole_session_ ? session_->whole() : session_->part(start_ns_, end_ns_),
                                  with_curve ? for_plot(asked) : asked);
    session_.reset();
  }
  return *result_;
}

}  // namespace truewatt
