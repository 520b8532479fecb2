#include <poll.h>
#include <termios.h>
#include <unistd.h>
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "live/live_view.hpp"
#include "live/shares.hpp"
#include "platform/clock.hpp"
#include "platform/process/stop_signals.hpp"
#include "platform/screen_size.hpp"
#include "report/top/top_screen.hpp"
#include "sensors/simulator.hpp"

namespace truewatt {
namespace {

/// The terminal's other screen, with keys read as they are pressed.
class FullScreen {
 public:
  FullScreen() : has_keys_(::tcgetattr(STDIN_FILENO, &before_) == 0) {
    termios raw = before_;
    raw.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
    raw.c_cc[VSUSP] = raw.c_cc[VQUIT] = _POSIX_VDISABLE;  // they would leave the terminal as it is now
    if (has_keys_) ::tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    print(stdout, "\x1b[?1049h\x1b[?25l");
  }
  FullScreen(const FullScreen&) = delete;
  FullScreen& operator=(const FullScreen&) = delete;
  ~FullScreen() {
    std::fputs("\x1b[?25h\x1b[?1049l", stdout);
    std::fflush(stdout);
    if (has_keys_) ::tcsetattr(STDIN_FILENO, TCSANOW, &before_);
  }

  /// Draws only if there is news, a key was pressed or the size has changed.
  void draw(const TopState& state, bool has_news) {
    const ScreenSize size = screen_size();
    const bool was_pressed = std::exchange(was_pressed_, false);
    if (std::exchange(room_, size) == size && !has_news && !was_pressed) return;
    std::string frame = "\x1b[H";
    for (const std::string& line : render_top(state, view_, size.columns - 1, size.rows, style_for(stdout)))
      frame += (frame.size() > 3 ? "\n" : "") + line + "\x1b[K";
    print(stdout, frame + "\x1b[J");
  }

  /// Acts on the keys that are waiting. Returns false once the user wants to quit.
  bool take_keys(const TopState& state) {
    pollfd waiting{STDIN_FILENO, POLLIN};
    if (!has_keys_ || ::poll(&waiting, 1, 0) <= 0) return true;
    std::array<char, 256> bytes{};
    const ssize_t count = ::read(STDIN_FILENO, bytes.data(), bytes.size());
    if (count <= 0) return false;
    for (std::string_view keys(bytes.data(), count); !keys.empty();) {
      const std::string_view key = keys.substr(0, keys.starts_with("\x1b[") || keys.starts_with("\x1bO") ? 3 : 1);
      if (key == "q" || key == "Q") return false;
      view_.press(key, state.devices.size(), state.processes.size());
      keys.remove_prefix(key.size());
    }
    was_pressed_ = true;
    return true;
  }

 private:
  termios before_{};
  bool has_keys_;
  bool was_pressed_ = false;
  std::optional<ScreenSize> room_;
  TopView view_;
};

class Top final : public Command {
 public:
  Top() : Command("top", "Watch power, energy and who uses it") {
    options.duration("--interval", "Time between updates; 1s by default", interval_s_);
    options.count("--count", "Stop after this many updates", 1, 1'000'000'000, count_);
    options.list("--gpu", "N,...", "Total only these GPUs, by index or UUID", live_.selection.gpus);
    bind_sampling(options, live_);
    bind_json({OutputKind::kTop}, "Write the last update as JSON; - is standard output");
    bind_force();
  }

  int act(const Words& /*tail_words*/) override {
    check_outputs();
    const StopSignals signals;
    std::optional<Discovery> discovery =
        open_sensors(live_, [&](double /*waited_s*/) { return signals.pending() == 0; });
    if (!discovery) return 0;
    LiveView view(std::move(*discovery), live_);
    Shares shares(view.discovery());
    std::optional<FullScreen> screen;
    if (::isatty(STDOUT_FILENO) == 1 && environment("TERM") != "dumb" && !json_output->is_standard_output())
      screen.emplace();
    TopState state(view.devices(), interval_s_, !live_.sensors.simulate.empty());
    if (state.simulated) dynamic_cast<Simulator&>(*view.discovery().sources.front()).follow_machine();
    // Only the screen shows who a process is.
    const auto details = [&](int process) { return screen ? details_of_process(process) : ProcessDetails{}; };
    const std::int64_t start_ns = now_ns();
    for (std::size_t updates = 0;
         updates < count_ && signals.pending() == 0 && (!screen || screen->take_keys(state));) {
      Clock::system().sleep(std::min(interval_s_, 0.1));
      view.update();
      const std::vector<LiveDevice>& latest = shares.update(view.devices());
      const double elapsed_s = seconds_since(start_ns);
      const bool is_due = elapsed_s >= static_cast<double>(updates + 1) * interval_s_;
      is_due ? state.update(latest, elapsed_s, details) : state.look(latest, elapsed_s);
      updates += is_due ? 1 : 0;
      if (screen) screen->draw(state, is_due);
      try {
        if (!screen && is_due && !json_output->is_standard_output()) print(stdout, render_top_lines(state));
      } catch (const Error&) {
        write_json(state);  // a reader that has left, such as head, must not cost the file
        throw;
      }
    }
    write_json(state);
    return 0;
  }

 private:
  void write_json(const TopState& state) const {
    json_output->write([&](std::ostream& out) { write_top_json(state, out); });
  }

  LiveOptions live_;
  double interval_s_ = 1;
  std::size_t count_ = std::numeric_limits<std::size_t>::max();
};

}  // namespace

std::unique_ptr<Command> top_command() { return std::make_unique<Top>(); }

}  // namespace truewatt
