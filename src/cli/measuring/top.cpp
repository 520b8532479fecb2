#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "live/live_view.hpp"
#include "live/shares.hpp"
#include "platform/clock.hpp"
#include "platform/process/stop_signals.hpp"
#include "report/text/top_screen.hpp"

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

  /// Draws only if there is news or the size has changed.
  void draw(const TopState& state, bool has_news) {
    winsize size{};
    ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    const std::pair room(size.ws_col > 0 ? size.ws_col : 80, size.ws_row > 0 ? size.ws_row : 24);
    if (std::exchange(room_, room) == room && !has_news) return;
    std::string frame = "\x1b[H";
    for (const std::string& line : render_top(state, room.first - 1, room.second, style_for(stdout)))
      frame += (frame.size() > 3 ? "\n" : "") + line + "\x1b[K";
    print(stdout, frame + "\x1b[J");
  }

  [[nodiscard]] bool wants_to_quit() const {
    pollfd keys{STDIN_FILENO, POLLIN};
    char key = 0;
    return has_keys_ && ::poll(&keys, 1, 0) > 0 && (::read(STDIN_FILENO, &key, 1) != 1 || key == 'q' || key == 'Q');
  }

 private:
  termios before_{};
  bool has_keys_;
  std::pair<int, int> room_;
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
    TopState state{view.devices(), std::vector<std::deque<double>>(view.devices().size()), 0,
                   !live_.sensors.simulate.empty()};
    const std::int64_t start_ns = now_ns();
    for (std::size_t updates = 0; updates < count_ && signals.pending() == 0 && !(screen && screen->wants_to_quit());) {
      Clock::system().sleep(std::min(interval_s_, 0.1));
      view.update();
      const std::vector<LiveDevice>& latest = shares.update(view.devices());
      const double elapsed_s = seconds_since(start_ns);
      const bool is_due = elapsed_s >= static_cast<double>(updates + 1) * interval_s_;
      if (is_due) advance(state, latest, elapsed_s);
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

  static void advance(TopState& state, const std::vector<LiveDevice>& latest, double elapsed_s) {
    constexpr std::size_t kWidestScreen = 500;
    for (std::size_t i = 0; i < latest.size(); ++i) {
      state.history[i].push_back((latest[i].joules - state.devices[i].joules) / (elapsed_s - state.elapsed_s));
      if (state.history[i].size() > kWidestScreen) state.history[i].pop_front();
    }
    state.devices = latest;
    state.elapsed_s = elapsed_s;
  }

  LiveOptions live_;
  double interval_s_ = 1;
  std::size_t count_ = std::numeric_limits<std::size_t>::max();
};

}  // namespace

std::unique_ptr<Command> top_command() { return std::make_unique<Top>(); }

}  // namespace truewatt
