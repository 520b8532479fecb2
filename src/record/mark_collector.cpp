#include "record/mark_collector.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cmath>
#include <csignal>
#include <cstring>

#include "core/text.hpp"
#include "sensors/source.hpp"

namespace truewatt {
namespace {

constexpr std::size_t kMostOpenRegions = 1'000'000;

}  // namespace

MarkCollector::MarkCollector() {
  // An outer measurement's memory must not take this one's marks.
  ::unsetenv(marks::kVariable);
  // Limits on file size count this memory too, and to pass them is fatal.
  if (rlimit size{}; ::getrlimit(RLIMIT_FSIZE, &size) != 0 || size.rlim_cur < sizeof(marks::Memory)) return;
  file_ = Descriptor(
      ::fcntl(Descriptor(::memfd_create("truewatt-marks", MFD_CLOEXEC | MFD_ALLOW_SEALING)).get(), F_DUPFD_CLOEXEC, 3));
  if (::ftruncate(file_.get(), sizeof(marks::Memory)) != 0) return;
  ::fcntl(file_.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW);
  void* mapped =
      ::mmap(nullptr, sizeof(marks::Memory), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file_.get(), 0);
  if (mapped == MAP_FAILED) return;
  memory_ = static_cast<marks::Memory*>(mapped);
  memory_->magic = marks::kMagic;
  // A path outlives the closing of descriptors, which many programs do for their children, and leaves nothing behind.
  ::setenv(marks::kVariable, fmt::format("/proc/{}/fd/{}", ::getpid(), file_.get()).c_str(), 1);
}

MarkCollector::~MarkCollector() {
  if (memory_ != nullptr) ::munmap(memory_, sizeof(marks::Memory));
}

std::string MarkCollector::text_at(std::uint32_t place) const {
  if (place >= marks::kTextBytes) return "";
  const char* text = memory_->text + place;
  return {text, ::strnlen(text, std::min(2 * marks::kLongestName + 1, marks::kTextBytes - place))};
}

void MarkCollector::drain(std::size_t ring, RecordingWriter& writer) {
  marks::RingState& state = memory_->rings[ring];
  const std::int32_t owner = state.owner.load();
  if (owner <= 0) return;
  // Asked first, so that whatever a thread wrote before it went is read below.
  const bool gone = ::kill(owner, 0) != 0 && errno == ESRCH;
  const std::uint64_t written = state.written.load(std::memory_order_acquire);
  const std::uint64_t waiting = std::min<std::uint64_t>(written - state.read.load(), marks::kRingSize);
  const std::int64_t now = now_ns();
  for (std::uint64_t at = written - waiting; at != written; ++at) {
    const marks::Mark mark = memory_->marks[ring][at % marks::kRingSize];
    if (mark.kind == marks::Kind::kCount && std::isfinite(std::bit_cast<double>(mark.value))) {
      counts_[mark.name] += std::bit_cast<double>(mark.value);
    } else if (mark.kind >= marks::Kind::kCount || mark.value <= 0 || mark.value > now) {
      ++dropped_;
    } else {
      const auto [name, is_new] = name_of_place_.try_emplace(mark.name);
      if (is_new) name->second = writer.region_name(text_at(mark.name));
      events_.push_back({mark.value, name->second, owner, mark.kind == marks::Kind::kBegin, false});
    }
  }
  state.read.store(written, std::memory_order_release);
  if (gone) state.owner.store(0);
}

void MarkCollector::pair_up(RecordingWriter& writer, bool is_last) {
  constexpr std::ptrdiff_t kDeepestSearch = 2 * marks::kRings;
  std::ranges::stable_sort(events_, {}, &Event::time_ns);
  std::vector<StoredRegion> regions;
  std::vector<Event> held;
  for (const Event& event : events_) {
    std::deque<Open>& open = open_[event.name];
    if (event.begins && open_count_ >= kMostOpenRegions) {
      ++dropped_;
    } else if (event.begins) {
      open.push_back({event.time_ns, event.thread});
      ++open_count_;
    } else if (!open.empty() && open.front().time_ns <= event.time_ns) {
      const auto limit = open.rbegin() + std::min(std::ssize(open), kDeepestSearch);
      const auto own = std::find_if(
          open.rbegin(), limit, [&](const Open& o) { return o.thread == event.thread && o.time_ns <= event.time_ns; });
      const auto begin = own != limit ? own.base() - 1 : open.begin();
      regions.push_back({event.name, begin->time_ns, event.time_ns});
      open.erase(begin);
      --open_count_;
    } else if (event.waited || is_last) {
      ++stray_ends_;
    } else {
      // Its begin may lie in a ring that was read a moment earlier.
      held.emplace_back(event).waited = true;
    }
    if (open.empty() && open_.size() > 1000) open_.erase(event.name);
  }
  events_ = std::move(held);
  writer.note_regions(regions);
}

bool MarkCollector::collect(RecordingWriter& writer) {
  const std::size_t rings = memory_ == nullptr ? 0 : std::min<std::size_t>(memory_->rings_used.load(), marks::kRings);
  for (std::size_t ring = 0; ring < rings; ++ring) drain(ring, writer);
  if (!events_.empty()) pair_up(writer, false);
  for (const auto& [place, amount] : std::exchange(counts_, {})) {
    const std::string key = text_at(place);
    const std::size_t separator = std::min(key.rfind(marks::kUnitSeparator), key.size());
    if (separator < key.size()) writer.note_work(key.substr(0, separator), key.substr(separator + 1), amount);
  }
  return rings > 0;
}

void MarkCollector::finish(RecordingWriter& writer, std::int64_t end_ns) {
  if (memory_ == nullptr) return;
  collect(writer);
  pair_up(writer, true);
  std::vector<StoredRegion> unclosed;
  for (const auto& [name, open] : open_) {
    for (const Open& begin : open) unclosed.push_back({name, begin.time_ns, std::max(end_ns, begin.time_ns)});
  }
  writer.note_regions(unclosed);
  if (!unclosed.empty() || stray_ends_ > 0) {
    writer.note_warning(
        {WarningCode::kUnbalancedMarks, "",
         fmt::format("{} region(s) were still open at the command's exit and end there, and {} end(s) had no begin",
                     unclosed.size(), stray_ends_),
         "give each truewatt_begin a truewatt_end of the same name"});
  }
  if (const std::uint64_t lost = memory_->lost.load() + dropped_; lost > 0) {
    writer.note_warning(
        {WarningCode::kLostMarks, "",
         fmt::format("{} marks were lost, so the regions are incomplete and may be wrongly paired", lost),
         "keep to a million marks a second per thread, 512 threads and 250,000 names"});
  }
}

}  // namespace truewatt
