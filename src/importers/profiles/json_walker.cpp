#include "importers/profiles/json_walker.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "core/base/error.hpp"
#include "core/base/json_text.hpp"
#include "core/base/text.hpp"

namespace truewatt {
namespace {

class JsonBytes {
 public:
  explicit JsonBytes(ByteStream& stream) : stream_(stream) {}

  struct Iterator {
    // NOLINTBEGIN(readability-identifier-naming): the standard's names
    using iterator_category = std::input_iterator_tag;
    using value_type = char;
    using difference_type = std::ptrdiff_t;
    using pointer = const char*;
    using reference = char;
    // NOLINTEND(readability-identifier-naming)
    char operator*() const { return *bytes->at_; }
    Iterator& operator++() { return ++bytes->at_, *this; }
    /// Whether it is at the end.
    bool operator==(const Iterator& /*end*/) const { return bytes->at_ == bytes->end_ && !bytes->refill(); }
    JsonBytes* bytes = nullptr;
  };
  bool has_ended = false;

 private:
  bool refill() {
    at_ = buffer_.data();
    end_ = at_ + stream_.read(buffer_);
    // Profilers write names as the program gave them, with line breaks too.
    std::ranges::replace_if(
        buffer_, [](unsigned char c) { return c < ' ' && c != 0; }, ' ');
    has_ended = at_ == end_;
    return !has_ended;
  }

  ByteStream& stream_;
  std::string buffer_ = std::string(std::size_t{1} << 16U, '\0');
  const char* at_ = nullptr;
  const char* end_ = nullptr;
};

/// What nlohmann's streaming parser calls.
class JsonEvents {
 public:
  JsonEvents(JsonVisitor& visitor, const std::string& name) : visitor_(visitor), name_(name) {}

  static bool null() { return true; }
  static bool boolean(bool /*value*/) { return true; }
  static bool binary(nlohmann::json::binary_t& /*value*/) { return true; }
  bool number_integer(std::int64_t value) { return take({"", static_cast<double>(value), value, true}); }
  bool number_unsigned(std::uint64_t value) {
    return take({"", static_cast<double>(value), static_cast<std::int64_t>(value), true});
  }
  bool number_float(double value, const std::string& /*text*/) { return take({"", value, whole_of(value), true}); }
  bool string(std::string& text) {
    const auto number = !text.empty() && text[0] >= '0' && text[0] <= '9' ? parse_number(text) : std::nullopt;
    return take({text, number.value_or(0), whole_of(number.value_or(0)), number.has_value()});
  }
  bool key(std::string& text) { return path_.back().swap(text), true; }
  bool start_object(std::size_t /*size*/) { return open(); }
  bool start_array(std::size_t /*size*/) { return open(); }
  bool end_object() { return path_.pop_back(), visitor_.end_object(path_), true; }
  bool end_array() { return path_.pop_back(), true; }
  bool parse_error(std::size_t position, const std::string& /*token*/, const nlohmann::json::exception& /*error*/) {
    return fault_at = position, false;
  }

  std::size_t fault_at = 0;

 private:
  static std::int64_t whole_of(double value) { return static_cast<std::int64_t>(std::clamp(value, -9e18, 9e18)); }
  bool take(const JsonScalar& value) { return visitor_.take(path_, value), true; }
  bool open() {
    if (path_.size() == kDeepestJson)
      throw Error(name_ + ": JSON is nested deeper than the limit of 64", "give a trace as its profiler wrote it");
    return path_.emplace_back(), true;
  }

  JsonVisitor& visitor_;
  const std::string& name_;
  JsonPath path_;
};

}  // namespace

void walk_json(ByteStream& bytes, const std::string& name, JsonVisitor& visitor) {
  JsonBytes source(bytes);
  JsonEvents events(visitor, name);
  if (nlohmann::json::sax_parse(JsonBytes::Iterator{&source}, JsonBytes::Iterator{&source}, &events)) return;
  if (source.has_ended)
    throw Error(name + ": the trace is cut off", "let the profiler finish writing it, and copy it again");
  throw Error(fmt::format("{}: this is not valid JSON at byte {}", name, events.fault_at),
              "give a trace as its profiler wrote it");
}

}  // namespace truewatt
