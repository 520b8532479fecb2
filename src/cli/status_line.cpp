#include "cli/status_line.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <thread>

#include "core/base/text.hpp"
#include "platform/host.hpp"
#include "platform/quiet_threads.hpp"
#include "platform/screen_size.hpp"

namespace truewatt {
namespace {

class StatusLine {
 public:
  static StatusLine& only() {
    static StatusLine line;
    return line;
  }

  void show(std::string text) {
    const std::lock_guard lock(mutex_);
    text_ = std::move(text);
    const QuietThreads quiet;
    if (!painter_.joinable()) painter_ = std::jthread([this](const std::stop_token& stop) { paint_until(stop); });
  }

  void end() {
    const std::lock_guard lock(mutex_);
    text_.clear();
    if (std::exchange(is_drawn_, false)) std::fputs("\r\x1b[K", stderr);
  }

 private:
  void paint_until(const std::stop_token& stop) {
    using std::chrono::steady_clock;
    constexpr std::array kFrames{'|', '/', '-', '\\'};
    constexpr std::size_t kAroundText = 16;
    const steady_clock::time_point start = steady_clock::now();
    std::condition_variable_any never;
    std::unique_lock lock(mutex_);
    for (std::size_t frame = 0; !stop.stop_requested(); ++frame) {
      const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(steady_clock::now() - start).count();
      if (seconds > 0 && !text_.empty()) {
        // A line that wraps cannot be taken away.
        const std::size_t longest = std::max(screen_size().columns, kAroundText + 1) - kAroundText;
        const char mark = kFrames.at(frame % kFrames.size());
        std::fputs(fmt::format("\r\x1b[K{} {} ({} s)", mark, shortened(text_, longest), seconds).c_str(), stderr);
        is_drawn_ = true;
      }
      never.wait_for(lock, stop, std::chrono::milliseconds(250), [] { return false; });
    }
  }

  std::mutex mutex_;
  std::string text_;
  bool is_drawn_ = false;
  std::jthread painter_;
};

}  // namespace

bool show_status(const std::string& text) {
  const bool is_terminal = ::isatty(STDERR_FILENO) == 1 && environment("TERM") != "dumb";
  if (is_terminal) StatusLine::only().show(text);
  return is_terminal;
}

void end_status() { StatusLine::only().end(); }

}  // namespace truewatt
