#include "importers/csv/quick_rows.hpp"
#include <algorithm>
#include <array>
#include <bit>
#include <condition_variable>
#include <cstring>
#include <exception>
#include <future>
#include <limits>
#include <mutex>
#include <thread>
#include <utility>
#ifdef __SSE2__
#include <emmintrin.h>
#include <atomic>
#include "core/base/text.hpp"
#include "importers/layout/cells.hpp"
#endif

namespace truewatt {
namespace {

constexpr double kAbsentValue = std::numeric_limits<double>::quiet_NaN();
constexpr std::size_t kPadding = 96;  // lets whole words be loaded at the end of a block
constexpr std::array<double, 19> kPowersOfTen{1,    1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8, 1e9,
                                              1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18};

unsigned digit_at(const char* at) { return static_cast<unsigned char>(*at) - unsigned{'0'}; }

std::uint64_t word_at(const char* at) {
  static_assert(std::endian::native == std::endian::little);
  std::uint64_t word = 0;
  std::memcpy(&word, at, sizeof word);
  return word;
}

constexpr int kWindow = 16;

/// A bit for each comma or line feed among the next bytes.
[[gnu::always_inline]] inline unsigned ends_in(const char* at) {
#ifdef __SSE2__
  const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(at));
  const auto where = [&](char c) { return _mm_cmpeq_epi8(bytes, _mm_set1_epi8(c)); };
  return static_cast<unsigned>(_mm_movemask_epi8(where(',') | where('\n')));
#else
  constexpr std::uint64_t kOnes = 0x0101010101010101;
  unsigned found = 0;
  for (int i = 0; i < kWindow; i += 8) {
    const std::uint64_t word = word_at(at + i);
    const auto unlike = [&](unsigned char c) {
      return (((word ^ (kOnes * c)) & (kOnes * 0x7F)) + kOnes * 0x7F) | word;
    };
    const std::uint64_t high_bits = ~(unlike(',') & unlike('\n')) & (kOnes * 0x80);
    found |= static_cast<unsigned>((high_bits >> 7U) * 0x0102040810204080 >> 56U) << i;
  }
  return found;
#endif
}

/// The end of this many cells, or null if the end of the line comes before the last.
[[gnu::always_inline]] inline const char* end_of_cells(const char* at, std::size_t count) {
  for (;; at += kWindow) {
    for (unsigned found = ends_in(at); found != 0; found &= found - 1) {
      const char* const end = at + static_cast<unsigned>(std::countr_zero(found));
      if (--count == 0) return end;
      if (*end != ',') return nullptr;
    }
  }
}

/// Digits with an optional point. Null if there are none, or too many to be exact.
[[gnu::always_inline]] inline const char* read_decimal(const char* at, double& value) {
  std::uint64_t digits = 0;
  const char* const start = at;
  for (; digit_at(at) < 10; ++at) digits = digits * 10 + digit_at(at);
  const char* const point = at + 1;
  const bool has_point = *at == '.' && at != start;
  for (at += has_point ? 1 : 0; has_point && digit_at(at) < 10; ++at) digits = digits * 10 + digit_at(at);
  if (at == start || at - start > (has_point ? 19 : 18)) return nullptr;
  value = static_cast<double>(static_cast<std::int64_t>(digits));
  if (has_point) value /= kPowersOfTen[at - point];
  return at;
}

constexpr std::size_t kToSecond = 19;

class QuickParser {
 public:
  explicit QuickParser(const CsvLayout& layout) : readings_(layout.readings.size()) {
    std::vector<Step> per_column(layout.columns.size());
    per_column[layout.time.value_or(0)].action = Action::kTime;
    for (const RowKey& key : layout.keys) per_column[key.column].action = Action::kIdentity;
    for (std::size_t i = 0; i < readings_; ++i) {
      const Column& column = layout.columns[layout.readings[i]];
      const auto size = column.size_of(column.unit);
      if (column.carries_energy() && size) per_column[layout.readings[i]] = {Action::kAmount, 1, i, *size, column.unit};
    }
    for (const Step& step : per_column) {
      if (step.action == Action::kAmount) amounts_.push_back(step.reading);
      if (step.action <= Action::kIdentity && !steps_.empty() && steps_.back().action == step.action) {
        ++steps_.back().cells;
      } else {
        steps_.push_back(step);
      }
    }
  }

  /// The result holds until the next call.
  QuickRows parse(std::string& block) {
    const std::size_t size = block.size();
    block.append(kPadding, '\n');
    const bool has_quotes = block.find('"') != std::string::npos;
    std::size_t count = 0;
    for (const char *at = block.data(), *end = at + size; at != end;) {
      rows_.resize(std::max(rows_.size(), count + kRowsAtOnce));
      values_.resize(rows_.size() * readings_, kAbsentValue);
      double* values = values_.data() + count * readings_;
      for (QuickRow *row = &rows_[count], *last = row + kRowsAtOnce; row != last && at != end; ++row, ++count) {
        const QuickRow* const earlier = round_ - 1 < count ? row - round_ : nullptr;
        const char* stop = has_quotes ? nullptr : parse_row(at, end, *row, values, earlier);
        row->is_plain = stop != nullptr;
        if (stop == nullptr) stop = static_cast<const char*>(std::memchr(at, '\n', static_cast<std::size_t>(end - at)));
        row->line = {at, static_cast<std::size_t>(stop - at)};
        round_ = count - std::exchange(last_row_of_[row->identity >> 56U], count);
        at = stop + 1;
        values += readings_;
      }
    }
    return {std::span(rows_).first(count), values_};
  }

 private:
  static constexpr std::size_t kRowsAtOnce = 64;
  enum class Action { kSkip, kIdentity, kTime, kAmount };
  struct Step {
    Action action = Action::kSkip;
    std::size_t cells = 1;
    std::size_t reading = 0;
    double size = 1;
    std::string unit;
  };

  /// Returns its line feed, or null if anything about it is unusual. A sensor is polled more often than it updates,
  /// so most rows repeat the device's `earlier` one but for their time.
  [[gnu::always_inline]] const char* parse_row(const char* at, const char* end, QuickRow& row, double* out,
                                               const QuickRow* earlier) {
    if (steps_.size() == 1 || steps_.front().action != Action::kTime) return parse_cells(at, steps_.data(), row, out);
    const char* const rest = read_time(at + (*at == ' ' ? 1 : 0), row);
    if (rest == nullptr || *rest != ',') return nullptr;
    row.time_length = static_cast<std::uint32_t>(rest - at);
    if (earlier != nullptr && earlier->is_plain) {
      const std::size_t length = earlier->line.size() - earlier->time_length;
      if (rest + length < end && std::memcmp(rest, earlier->line.data() + earlier->time_length, length + 1) == 0) {
        row.identity = earlier->identity;
        const double* const known = out - static_cast<std::size_t>(&row - earlier) * readings_;
        for (const std::size_t reading : amounts_) out[reading] = known[reading];
        return rest + length;
      }
    }
    return parse_cells(rest + 1, &steps_[1], row, out);
  }

  [[gnu::noinline]] const char* parse_cells(const char* at, const Step* step, QuickRow& row, double* out) {
    row.identity = 0;
    for (const Step* const last = &steps_.back();; ++step) {
      if (step->action == Action::kAmount) {
        at = read_amount(at + (*at == ' ' ? 1 : 0), *step, out[step->reading]);
      } else if (step->action == Action::kTime) {
        at = read_time(at + (*at == ' ' ? 1 : 0), row);
      } else if (step->action == Action::kSkip) {
        at = end_of_cells(at, step->cells);
      } else {
        at = read_identity(at, step->cells, row.identity);
      }
      if (at == nullptr) return nullptr;
      if (step == last) break;
      if (*at++ != ',') return nullptr;
    }
    at += *at == '\r' ? 1 : 0;
    return *at == '\n' ? at : nullptr;
  }

  [[gnu::always_inline]] static const char* read_identity(const char* at, std::size_t cells, std::uint64_t& hash) {
    constexpr std::uint64_t kMixer = 0x9E3779B97F4A7C15;
    const char* const end = end_of_cells(at, cells);
    if (end == nullptr) return nullptr;
    for (; end - at > 7; at += 8) hash = std::rotl((hash ^ word_at(at)) * kMixer, 29);
    hash = (std::rotl(hash, 29) ^ (word_at(at) << (8 * (7 - (end - at))))) * kMixer;
    return end;
  }

  [[gnu::always_inline]] static const char* read_amount(const char* at, const Step& step, double& out) {
    double value = 0;
    const char* end = read_decimal(at, value);
    if (end == nullptr) return out = kAbsentValue, *at == '[' && digit_at(at + 1) > 9 ? end_of_cells(at, 1) : nullptr;
    out = value * step.size;
    if (*end != ' ') return end;
    for (const char c : step.unit) {
      if (*++end != c) return nullptr;
    }
    return end + 1;
  }

  /// A number, or "2024/03/15 13:57:59.791", of which all up to the second seldom changes.
  [[gnu::always_inline]] const char* read_time(const char* at, QuickRow& row) {
    row.fraction_s = 0;
    row.is_dated = true;
    if (!is_same_minute(at) || word_at(at + kToSecond - 8) != second_text_[2]) {
      row.is_dated = false;
      if (at[4] != '/' && at[4] != '-') return at[0] == '2' && at[14] == ',' ? nullptr : read_decimal(at, row.whole_s);
      if (!read_second(at)) return nullptr;
      row.is_dated = true;
    }
    row.whole_s = second_s_;
    at += kToSecond;
    if (at[0] != '.') return at;
    if (at[4] == ',' && digit_at(at + 1) < 10 && digit_at(at + 2) < 10 && digit_at(at + 3) < 10) {
      row.fraction_s = static_cast<int>(100 * digit_at(at + 1) + 10 * digit_at(at + 2) + digit_at(at + 3)) / 1e3;
      return at + 4;
    }
    const char* const end = read_decimal(at + 1, row.fraction_s);
    if (end != nullptr) row.fraction_s /= kPowersOfTen[std::min<std::ptrdiff_t>(end - at - 1, 18)];
    return end;
  }

  [[nodiscard]] bool is_same_minute(const char* at) const {
    return word_at(at) == second_text_[0] && word_at(at + 8) == second_text_[1];
  }

  bool read_second(const char* at) {
    constexpr std::size_t kToMinute = 16;
    if (at[kToMinute] != ':' || digit_at(at + kToMinute + 1) > 5 || digit_at(at + kToMinute + 2) > 9) return false;
    if (!is_same_minute(at)) {
      const auto stamp = at[13] == ':' && digit_at(at + 15) < 10 ? read_stamp({at, kToMinute}) : std::nullopt;
      if (!stamp || stamp->spelling != Stamp::Spelling::kDateTime || end_of_cells(at, 1) < at + kToMinute) return false;
      minute_s_ = stamp->whole_s;
    }
    second_text_ = {word_at(at), word_at(at + 8), word_at(at + kToSecond - 8)};
    second_s_ = minute_s_ + 10 * digit_at(at + kToMinute + 1) + digit_at(at + kToMinute + 2);
    return true;
  }

  std::size_t readings_;
  std::vector<Step> steps_;
  std::vector<std::size_t> amounts_;            // among the readings
  std::array<std::size_t, 256> last_row_of_{};  // by part of the identity
  std::size_t round_ = 0;                       // rows from one of a device to its next; only a guess
  std::vector<QuickRow> rows_;
  std::vector<double> values_;
  std::array<std::uint64_t, 3> second_text_{0, 0, 1};  // which no text gives, as its words overlap
  double minute_s_ = 0;
  double second_s_ = 0;
};

/// Most waits for another thread are shorter than the time that it takes to be woken.
bool happens_soon(const auto& happens) {
  constexpr int kTries = 500;
  for (int i = 0; i < kTries; ++i) {
    if (happens()) return true;
    std::this_thread::yield();
  }
  return false;
}

/// Each thread reads a block, parses it, and waits for its turn to hand it over.
class Relay {
 public:
  Relay(LineReader& lines, const CsvLayout& layout, const TakeQuickRows& take)
      : lines_(lines), layout_(layout), take_(take) {}

  void work() {
    try {
      QuickParser parser(layout_);
      std::string block;
      while (const auto number = fetch(block)) {
        const QuickRows rows = parser.parse(block);
        happens_soon([&] { return turn_ == *number; });
        std::unique_lock lock(turn_mutex_);
        turn_changed_.wait(lock, [&] { return turn_ == *number || failure; });
        if (failure) return;
        take_(rows);
        ++turn_;
        lock.unlock();
        turn_changed_.notify_all();
      }
    } catch (...) {
      const std::lock_guard lock(turn_mutex_);
      if (!failure) failure = std::current_exception();
      turn_changed_.notify_all();
    }
  }

  std::exception_ptr failure;

 private:
  std::optional<std::size_t> fetch(std::string& block) {
    std::unique_lock lock(read_mutex_, std::defer_lock);
    if (!happens_soon([&] { return lock.try_lock(); })) lock.lock();
    if (std::exchange(ended_, true) || !lines_.next_block(block)) return std::nullopt;
    ended_ = false;
    return fetched_++;
  }

  LineReader& lines_;
  const CsvLayout& layout_;
  const TakeQuickRows& take_;
  std::mutex read_mutex_;
  std::size_t fetched_ = 0;
  bool ended_ = false;
  std::mutex turn_mutex_;
  std::condition_variable turn_changed_;
  std::atomic<std::size_t> turn_ = 0;
};

}  // namespace

std::optional<double> QuickRow::status(std::size_t column, Quantity quantity) const {
  const char* start = column == 0 ? line.data() : end_of_cells(line.data(), column) + 1;
  start += *start == ' ' ? 1 : 0;
  double value = 0;
  const char* const end = read_decimal(start, value);
  if (end != nullptr && (*end == ',' || *end == ' ') && quantity != Quantity::kClockEvents) return value;
  return read_status(trim({start, end_of_cells(start, 1)}), quantity, '.');
}

void read_quick_rows(LineReader& lines, const CsvLayout& layout, const TakeQuickRows& take) {
  constexpr unsigned kMostThreads = 4;  // beyond that, they only wait for their turns
  Relay relay(lines, layout, take);
  {
    const unsigned threads = lines.opening_is_all() ? 1 : std::min(std::thread::hardware_concurrency(), kMostThreads);
    std::vector<std::future<void>> helpers;  // where no thread can be had, the others do its share
    for (unsigned i = 1; i < threads; ++i) helpers.push_back(std::async([&] { relay.work(); }));
    relay.work();
  }
  if (relay.failure) std::rethrow_exception(relay.failure);
}

}  // namespace truewatt
