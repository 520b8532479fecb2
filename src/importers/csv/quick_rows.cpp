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

/// Finds the next comma, quote or line feed. It looks at 64 bytes at once, which usually hold several cells.
class CellEnds {
 public:
  explicit CellEnds(const char* start) : start_(start), found_(ends_in(start)) {}

  /// Places must not go back.
  [[gnu::always_inline]] const char* from(const char* at) {
    const std::ptrdiff_t passed = at - start_;
    if (passed < 64 && (found_ >> passed) != 0) return at + std::countr_zero(found_ >> passed);
    for (start_ = at; (found_ = ends_in(start_)) == 0;) start_ += 64;
    return start_ + std::countr_zero(found_);
  }

 private:
  [[gnu::always_inline]] static std::uint64_t ends_in(const char* at) {
    std::uint64_t found = 0;
#ifdef __SSE2__
#pragma GCC unroll 4
    for (unsigned i = 0; i < 64; i += 16) {
      const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(at + i));
      const auto where = [&](char c) { return _mm_cmpeq_epi8(bytes, _mm_set1_epi8(c)); };
      found |= static_cast<std::uint64_t>(_mm_movemask_epi8(where(',') | where('\n') | where('"'))) << i;
    }
#else
    constexpr std::uint64_t kOnes = 0x0101010101010101;
    for (unsigned i = 0; i < 64; i += 8) {
      const std::uint64_t word = word_at(at + i);
      const auto unlike = [&](unsigned char c) {
        return (((word ^ (kOnes * c)) & (kOnes * 0x7F)) + kOnes * 0x7F) | word;
      };
      const std::uint64_t high_bits = ~(unlike(',') & unlike('\n') & unlike('"')) & (kOnes * 0x80);
      found |= ((high_bits >> 7U) * 0x0102040810204080 >> 56U) << i;
    }
#endif
    return found;
  }

  const char* start_;
  std::uint64_t found_;
};

const char* end_of_cell(const char* at) { return CellEnds(at).from(at); }

/// Digits with an optional point. Null if there are none, or too many to be exact.
[[gnu::always_inline]] inline const char* read_decimal(const char* at, double& value) {
  std::uint64_t digits = 0;
  const char* const start = at;
  for (; digit_at(at) < 10; ++at) digits = digits * 10 + digit_at(at);
  const char* const point = at + 1;
  const bool has_point = *at == '.' && at != start;
  for (at += has_point ? 1 : 0; has_point && digit_at(at) < 10; ++at) digits = digits * 10 + digit_at(at);
  if (at == start || at - start > 19) return nullptr;
  value = static_cast<double>(digits);
  if (has_point) value /= kPowersOfTen[at - point];
  return at;
}

class QuickParser {
 public:
  explicit QuickParser(const CsvLayout& layout) : readings_(layout.readings.size()), steps_(layout.columns.size()) {
    steps_[layout.time.value_or(0)].action = Action::kTime;
    for (const RowKey& key : layout.keys) steps_[key.column].action = Action::kIdentity;
    for (std::size_t i = 0; i < readings_; ++i) {
      const Column& column = layout.columns[layout.readings[i]];
      const auto size = column.size_of(column.unit);
      steps_[layout.readings[i]] = {is_status(column.quantity) ? Action::kStatus
                                    : size                     ? Action::kAmount
                                                               : Action::kSkip,
                                    i, size.value_or(1), column.unit};
    }
  }

  void parse(std::string& block) {
    const std::size_t size = block.size();
    block.append(kPadding, '\n');
    rows.clear();

    for (const char *at = block.data(), *end = at + size; at != end;) {
      QuickRow& row = rows.emplace_back();
      if (values.size() < rows.size() * readings_) values.resize(2 * rows.size() * readings_ + 1, kAbsentValue);
      const char* stop = parse_row(at, row, &values[(rows.size() - 1) * readings_]);
      row.is_plain = stop != nullptr;
      if (!row.is_plain) stop = static_cast<const char*>(std::memchr(at, '\n', static_cast<std::size_t>(end - at)));
      row.line = {at, static_cast<std::size_t>(stop - at)};
      at = stop + 1;
    }
  }

  std::vector<QuickRow> rows;
  std::vector<double> values;

 private:
  enum class Action { kSkip, kTime, kIdentity, kAmount, kStatus };
  struct Step {
    Action action = Action::kSkip;
    std::size_t reading = 0;
    double size = 1;
    std::string unit;
  };

  /// Returns its line feed, or null if anything about it is unusual.
  const char* parse_row(const char* at, QuickRow& row, double* out) {
    const char* const line = at;
    CellEnds ends(at);
    const Step* const last = &steps_.back();
    for (const Step& step : steps_) {
      const char* const start = at;
      switch (step.action) {
        case Action::kTime:
          at = read_time(at + (*at == ' ' ? 1 : 0), row);
          break;
        case Action::kAmount:
          at = read_amount(at + (*at == ' ' ? 1 : 0), step, out[step.reading]);
          break;
        case Action::kStatus:
          at = ends.from(start);
          out[step.reading] = static_cast<double>(start - line);
          break;
        case Action::kIdentity:
          at = ends.from(start);
          for (const char* part = start; part <= at; part += 8) {
            const auto unused = static_cast<unsigned>(8 * std::max<std::ptrdiff_t>(7 - (at - part), 0));
            row.identity = std::rotl((row.identity ^ (word_at(part) << unused >> unused)) * 0x9E3779B97F4A7C15, 29);
          }
          break;
        case Action::kSkip:
          at = ends.from(at);
      }
      if (at == nullptr) return nullptr;
      if (&step != last && *at++ != ',') return nullptr;
    }
    at += *at == '\r' ? 1 : 0;
    return *at == '\n' ? at : nullptr;
  }

  static const char* read_amount(const char* at, const Step& step, double& value) {
    value = kAbsentValue;
    if (*at == '[') return end_of_cell(at);
    at = read_decimal(at, value);
    value *= step.size;
    if (at == nullptr || *at != ' ') return at;
    for (const char c : step.unit) {
      if (*++at != c) return nullptr;
    }
    return at + 1;
  }

  /// A number, or "2024/03/15 13:57:59.791", of which all up to the minute seldom changes.
  const char* read_time(const char* at, QuickRow& row) {
    constexpr std::size_t kToMinute = 16;
    if (at[4] != '/' && at[4] != '-') return at[0] == '2' && at[14] == ',' ? nullptr : read_decimal(at, row.whole_s);
    if (word_at(at) != minute_text_[0] || word_at(at + 8) != minute_text_[1]) {
      const auto stamp = at[13] == ':' && digit_at(at + 15) < 10 ? read_stamp({at, kToMinute}) : std::nullopt;
      if (!stamp || stamp->spelling != Stamp::Spelling::kDateTime || end_of_cell(at) < at + kToMinute) return nullptr;
      minute_text_ = {word_at(at), word_at(at + 8)};
      minute_s_ = stamp->whole_s;
    }
    at += kToMinute;
    if (at[0] != ':' || digit_at(at + 1) > 5 || digit_at(at + 2) > 9) return nullptr;
    row.is_dated = true;
    row.whole_s = minute_s_ + 10 * digit_at(at + 1) + digit_at(at + 2);
    if (at[3] != '.') return at + 3;
    if (at[7] == ',' && digit_at(at + 4) < 10 && digit_at(at + 5) < 10 && digit_at(at + 6) < 10) {
      row.fraction_s = (100 * digit_at(at + 4) + 10 * digit_at(at + 5) + digit_at(at + 6)) / 1e3;
      return at + 7;
    }
    const char* const end = read_decimal(at + 4, row.fraction_s);
    if (end != nullptr) row.fraction_s /= kPowersOfTen[std::min<std::ptrdiff_t>(end - at - 4, 18)];
    return end;
  }

  std::size_t readings_;
  std::vector<Step> steps_;
  std::array<std::uint64_t, 2> minute_text_{};
  double minute_s_ = 0;
};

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
        parser.parse(block);
        std::unique_lock lock(turn_mutex_);
        turn_changed_.wait(lock, [&] { return turn_ == *number || failure; });
        if (failure) return;
        take_(parser.rows, parser.values);
        ++turn_;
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
    const std::lock_guard lock(read_mutex_);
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
  std::size_t turn_ = 0;
};

}  // namespace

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
