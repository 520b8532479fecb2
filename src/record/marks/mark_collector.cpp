#include "record/marks/mark_collector.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include <map>
#include "core/base/text.hpp"
#include "core/formats/kernel_name.hpp"
#include "platform/clock.hpp"
#include "sensors/source.hpp"

namespace truewatt {
namespace {

using marks::Sync;

constexpr std::size_t kMostOpenRegions = 1'000'000;
// The analysis holds all regions in memory. Past the limit, the few that are a program's phases still get in.
constexpr std::uint64_t kMostRegions = 20'000'000;
constexpr std::uint64_t kMostOfOneName = 10'000;
constexpr std::size_t kMostFailures = 5;

}  // namespace

MarkCollector::MarkCollector(const marks::Memory* memory, GpuLists gpus, RecordingWriter& writer)
    : memory_(memory), gpus_(std::move(gpus)), writer_(writer) {
  if (memory_ == nullptr) return;
  memory_->header->lost = 0;
  for (marks::RingState& ring : std::span(memory_->header->rings, rings_used())) ring.read = ring.written.load();
}

std::size_t MarkCollector::rings_used() const {
  return memory_ == nullptr ? 0 : std::min<std::size_t>(memory_->header->rings_used.load(), memory_->size.rings);
}

std::string MarkCollector::text_at(std::uint32_t place) const {
  if (place >= memory_->size.text_bytes) return "";
  const char* text = memory_->text + place;
  return {text, ::strnlen(text, std::min(marks::kLongestText, memory_->size.text_bytes - place))};
}

void MarkCollector::drain(std::size_t ring) {
  constexpr std::int64_t kClockSlackNs = 10'000'000;  // a GPU's times are interpolated onto our clock
  marks::RingState& state = memory_->header->rings[ring];
  const auto mark_at = [&](std::uint64_t at) { return memory_->ring(ring)[at & (memory_->size.ring_size - 1)]; };
  const std::uint64_t written = state.written.load(std::memory_order_acquire);
  const std::int32_t owner = state.owner.load();
  const std::uint64_t waiting = std::min<std::uint64_t>(written - state.read.load(), memory_->size.ring_size);
  const std::int64_t latest = now_ns() + kClockSlackNs;
  const auto is_timely = [&](const marks::Mark& mark) { return mark.value > 0 && mark.value <= latest; };
  for (std::uint64_t at = written - waiting; at != written; ++at) {
    const marks::Mark mark = mark_at(at);
    if (mark.kind == marks::Kind::kCount && std::isfinite(std::bit_cast<double>(mark.value))) {
      counts_[mark.name] += std::bit_cast<double>(mark.value);
    } else if (mark.kind == marks::Kind::kClockFact) {
      writer_.note_host_fact("clock_" + text_at(mark.name), fmt::format("{}", std::bit_cast<double>(mark.value)));
    } else if (mark.kind == marks::Kind::kFailure) {
      if (failures_.size() < kMostFailures) failures_.insert(mark.name);
    } else if (mark.kind > marks::Kind::kEnd || mark.sync > Sync::kDevice || !is_timely(mark)) {
      ++dropped_;
    } else if (mark.sync != Sync::kDevice) {
      events_.push_back({mark, owner, false});
    } else if (mark.kind == marks::Kind::kBegin && at + 1 != written) {
      const marks::Mark end = mark_at(++at);
      if (is_timely(end) && end.value >= mark.value) {
        add_region(mark, end.value, Sync::kDevice);
      } else {
        dropped_ += 2;
      }
    }
  }
  state.read.store(written, std::memory_order_release);
}

void MarkCollector::add_region(const marks::Mark& begin, std::int64_t end_ns, Sync end_sync) {
  const Sync sync = std::min<Sync>(begin.sync, end_sync);
  const std::uint64_t key = (std::uint64_t{begin.name} << 32U) | (std::uint64_t{begin.gpus} << 8U) | unsigned(sync);
  const auto [found, is_new] = kinds_.try_emplace(key);
  Kind& kind = found->second;
  if (is_new) {
    const bool is_kernel = sync == Sync::kDevice;
    const std::string name = text_at(begin.name);
    kind.number = writer_.region_name(is_kernel ? kernel_name(name) : name,
                                      is_kernel               ? Timing::kDevice
                                      : sync == Sync::kWaited ? Timing::kSynced
                                                              : Timing::kHost,
                                      gpus_.place_of_regions(text_at(begin.gpus), is_kernel));
    expects_kernels_ = expects_kernels_ && !is_kernel;
  }
  if (on_region) on_region(text_at(begin.name), begin.value, end_ns);
  if (++kind.count > kMostOfOneName && regions_ >= kMostRegions) {
    ++over_limit_;
    return;
  }
  ++regions_;
  ended_.push_back({kind.number, begin.value, end_ns});
}

void MarkCollector::pair_up(bool is_last) {
  constexpr std::ptrdiff_t kDeepestSearch = 2 * marks::kRings;
  std::ranges::stable_sort(events_, {}, [](const Event& event) { return event.mark.value; });
  std::vector<Event> held;
  for (const Event& event : events_) {
    const marks::Mark& mark = event.mark;
    std::deque<Event>& open = open_[mark.name];
    if (mark.kind == marks::Kind::kBegin && open_count_ >= kMostOpenRegions) {
      ++dropped_;
    } else if (mark.kind == marks::Kind::kBegin) {
      open.push_back(event);
      ++open_count_;
    } else if (!open.empty() && open.front().mark.value <= mark.value) {
      const auto limit = open.rbegin() + std::min(std::ssize(open), kDeepestSearch);
      const auto own = std::find_if(
          open.rbegin(), limit, [&](const Event& o) { return o.thread == event.thread && o.mark.value <= mark.value; });
      const auto begin = own != limit ? own.base() - 1 : open.begin();
      add_region(begin->mark, mark.value, mark.sync);
      open.erase(begin);
      --open_count_;
    } else if (event.waited || is_last) {
      ++stray_ends_;
    } else {
      // Its begin may lie in a ring that was read a moment earlier.
      held.emplace_back(event).waited = true;
    }
    if (open.empty() && open_.size() > 1000) open_.erase(mark.name);
  }
  events_ = std::move(held);
}

bool MarkCollector::collect() {
  const std::size_t rings = rings_used();
  for (std::size_t ring = 0; ring < rings; ++ring) drain(ring);
  if (!events_.empty()) pair_up(false);
  writer_.note_regions(std::exchange(ended_, {}));
  for (const auto& [place, amount] : std::exchange(counts_, {})) {
    const std::string key = text_at(place);
    const std::size_t separator = std::min(key.rfind(marks::kUnitSeparator), key.size());
    if (separator < key.size()) writer_.note_work(key.substr(0, separator), key.substr(separator + 1), amount);
  }
  return rings > 0;
}

std::vector<std::string> MarkCollector::open_names() const {
  std::map<std::int64_t, std::string, std::greater<>> by_start;
  for (const auto& [name, open] : open_) {
    if (!open.empty()) by_start[open.back().mark.value] = text_at(name);
  }
  std::vector<std::string> names;
  for (auto& entry : by_start) names.push_back(std::move(entry.second));
  return names;
}

void MarkCollector::finish(std::int64_t end_ns) {
  if (memory_ == nullptr) return;
  collect();
  pair_up(true);
  for (const auto& [name, open] : open_) {
    for (const Event& begin : open) add_region(begin.mark, std::max(end_ns, begin.mark.value), Sync::kNone);
  }
  writer_.note_regions(std::exchange(ended_, {}));
  warn(open_count_);
  memory_ = nullptr;
}

void MarkCollector::warn(std::size_t unclosed) {
  if (unclosed > 0 || stray_ends_ > 0) {
    writer_.note_warning(
        {WarningCode::kUnbalancedMarks, "",
         fmt::format("{} region(s) were still open at the end and are closed there, and {} end(s) had no begin",
                     unclosed, stray_ends_),
         "give each truewatt_begin a truewatt_end of the same name"});
  }
  if (const std::uint64_t lost = memory_->header->lost.load() + dropped_; lost > 0) {
    writer_.note_warning(
        {WarningCode::kLostMarks, "",
         fmt::format("at least {} marks were lost, so the regions are incomplete and may be wrongly paired", lost),
         memory_->size.bytes() == marks::Geometry::halved(0).bytes()
             ? "let programs under --kernels exit by themselves, and keep to a million marks a second per thread, 512 "
               "threads and 250,000 names"
             : "mark less often, or raise ulimit -v and -f, which leave little room for marks"});
  }
  if (over_limit_ > 0) {
    writer_.note_warning({WarningCode::kLostMarks, "",
                          fmt::format("the last {} occurrences of the most frequent regions are left out, as a "
                                      "recording holds at most 20 million",
                                      over_limit_),
                          "mark less often, or leave out NVTX and Kokkos with --no-hooks"});
  }
  for (const std::uint32_t failure : failures_)
    writer_.note_warning({WarningCode::kHookUnavailable, "--kernels", printable(text_at(failure)), ""});
  if (expects_kernels_ && failures_.empty()) {
    writer_.note_warning({WarningCode::kHookUnavailable, "--kernels", "no CUDA kernel was seen",
                          "the command must use CUDA, and end by exit rather than by a signal"});
  }
}

}  // namespace truewatt
