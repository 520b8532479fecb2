#include <bit>
#include <functional>
#include "core/base/text.hpp"
#include "report/export/traces.hpp"

namespace truewatt {
namespace {

/// A protobuf message. The numbers of the fields are those of perfetto_trace.proto.
class Message {
 public:
  Message& number(unsigned field, std::uint64_t value) { return varint(field << 3U).varint(value); }
  Message& real(unsigned field, double value) {
    varint(field << 3U | 1U);
    for (unsigned shift = 0; shift < 64; shift += 8)
      bytes += static_cast<char>(std::bit_cast<std::uint64_t>(value) >> shift);
    return *this;
  }
  Message& text(unsigned field, std::string_view value) {
    varint(field << 3U | 2U).varint(value.size()).bytes += value;
    return *this;
  }
  Message& part(unsigned field, const Message& inner) { return text(field, inner.bytes); }

  std::string bytes;

 private:
  Message& varint(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7U) bytes += static_cast<char>(value | 0x80U);
    bytes += static_cast<char>(value);
    return *this;
  }
};

class PerfettoWriter {
 public:
  PerfettoWriter(const Result& result, std::ostream& out) : result_(result), out_(out) {}

  void write() {
    std::vector<std::uint64_t> groups;
    for (const std::string& name : names_of_nodes(result_))
      groups.push_back(add_track(name + (result_.simulated ? " (simulated)" : ""), 0));
    for (const RegionTrack& track : result_.tracks) {
      const std::uint64_t id = add_track(track.label, groups[track.node]);
      walk_spans(
          track,
          [&](auto& span) {
            add_event(span.time.start, id,
                      Message().number(kType, kBegin).text(kEventName, as_utf8(result_.regions[span.region].name)));
          },
          [&](auto& span) { add_event(span.time.end, id, Message().number(kType, kEnd)); });
    }
    const std::vector<std::size_t> nodes = nodes_of_devices(result_);
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      const DeviceResult& device = result_.devices[i];
      add_power(device, "corrected power", groups[nodes[i]], &Energy::best_j);
      add_power(device, "raw power", groups[nodes[i]], &Energy::raw_j);
      add_power(device, "power, 95% low", groups[nodes[i]], &Energy::low_j);
      add_power(device, "power, 95% high", groups[nodes[i]], &Energy::high_j);
    }
  }

 private:
  enum TraceField : unsigned { kPacket = 1 };
  enum PacketField : unsigned { kTimestamp = 8, kSequence = 10, kTrackEvent = 11, kTrackDescriptor = 60 };
  enum TrackField : unsigned { kUuid = 1, kTrackName = 2, kParent = 5, kCounter = 8 };
  enum CounterField : unsigned { kUnitName = 6, kSharedAxis = 7 };
  enum EventField : unsigned { kType = 9, kOnTrack = 11, kEventName = 23, kValue = 44 };
  enum EventType : unsigned { kBegin = 1, kEnd = 2, kCount = 4 };

  void add_packet(Message& packet) { out_ << Message().part(kPacket, packet.number(kSequence, 1)).bytes; }

  std::uint64_t add_track(const std::string& name, std::uint64_t parent, const Message* counter = nullptr) {
    Message track;
    track.number(kUuid, ++tracks_).text(kTrackName, as_utf8(name));
    if (parent != 0) track.number(kParent, parent);
    if (counter != nullptr) track.part(kCounter, *counter);
    add_packet(Message().part(kTrackDescriptor, track));
    return tracks_;
  }

  void add_event(double time, std::uint64_t track, Message& event) {
    add_packet(
        Message().number(kTimestamp, trace_time(result_, time)).part(kTrackEvent, event.number(kOnTrack, track)));
  }

  void add_power(const DeviceResult& device, const std::string& what, std::uint64_t group, auto joules_in) {
    if (device.curve.empty()) return;
    Message counter;
    counter.text(kUnitName, "W").text(kSharedAxis, as_utf8(device.device.id));
    const std::uint64_t track = add_track(device.device.id + " " + what, group, &counter);
    double watts = 0;
    for (const CurvePoint& point : device.curve) {
      watts = std::invoke(joules_in, point.energy) / point.time.length();
      add_event(point.time.start, track, Message().number(kType, kCount).real(kValue, watts));
    }
    add_event(device.curve.back().time.end, track, Message().number(kType, kCount).real(kValue, watts));
  }

  const Result& result_;
  std::ostream& out_;
  std::uint64_t tracks_ = 0;
};

}  // namespace

void write_perfetto(const Result& result, std::ostream& out) { PerfettoWriter(result, out).write(); }

}  // namespace truewatt
