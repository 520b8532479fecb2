#include "importers/common/placement.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "importers/common/power_shape.hpp"
#include "importers/layout/columns.hpp"

namespace truewatt {
namespace {

using Reason = Exclusion::Reason;

struct Member {
  Device* device = nullptr;
  const Track* track = nullptr;
  PartName name;
  bool is_free = false;
  PowerShape shape;
  const Member* whole = nullptr;  ///< that it lies within, unless that is just the node or module around it

  bool may_lie_outside = false;  ///< of the node

  [[nodiscard]] bool is_open() const { return !device->apart && whole == nullptr; }
  [[nodiscard]] bool is_counter() const { return !is_power(track->channel.quantity); }
  [[nodiscard]] bool holds_others() const {
    return device->kind == DeviceKind::kNode || device->kind == DeviceKind::kModule;
  }
  [[nodiscard]] bool has_no_place() const { return name.part == Part::kUnknown || name.part == Part::kRail; }
};

/// Numbered peers, which never overlap.
struct Family {
  std::vector<Member*> members;
  PowerShape shape;

  [[nodiscard]] const Member& first() const { return *members.front(); }
};

/// Two counters of their own never stand at the same value.
bool are_one_counter(const Member& a, const Member& b) {
  if (!a.is_counter() || !b.is_counter() || a.device->kind == DeviceKind::kGpu || a.device->kind != b.device->kind)
    return false;
  const auto ends_of = [](const Series& series) {
    const Interval span = series.span();
    return std::pair(series.read({span.start, span.start}).front().value,
                     series.read({span.end, span.end}).back().value);
  };
  const auto [a_first, a_last] = ends_of(*a.track->series);
  const auto [b_first, b_last] = ends_of(*b.track->series);
  const double slack = 1e-3 * std::abs(a_last - a_first);
  return a_first > 10 * slack && std::abs(a_first - b_first) < slack && std::abs(a_last - b_last) < slack;
}

/// "gpu0-memory" for "GPU_0 Memory".
std::string plain_id(const std::string& id) {
  const std::size_t start = id.rfind(':') + 1;
  return id_from(describe_column(id.substr(start)).words);
}

/// The devices of one machine.
class Placement {
 public:
  Placement(std::vector<Member> members, bool vouched) : members_(std::move(members)), vouched_(vouched) {}

  void run() && {
    link_by_prefix();
    link_to_packages();
    if (members_.size() <= kMostCompared) {
      for (std::size_t i = members_.size(); i-- > 0;) {
        if (members_[i].is_free && members_[i].is_open()) compare_with_others(members_[i]);
      }
    }
    for (const DeviceKind kind : {DeviceKind::kCpu, DeviceKind::kGpu, DeviceKind::kMemory, DeviceKind::kModule})
      settle_rivals(kind);
    doubt_parts_of_other_nodes();
    settle_unknowns();
    set_parts_apart_with_wholes();
    nest();
  }

 private:
  static constexpr std::size_t kMostCompared = 256;

  /// Of the open members that `wanted` picks, the largest first.
  std::vector<Family> families(const auto& wanted) {
    std::vector<Family> found;
    std::map<std::pair<Part, std::string>, std::size_t> position_of;
    for (Member& member : members_) {
      if (!member.is_open() || !wanted(member)) continue;
      const std::string family = member.name.part == Part::kRail ? "" : member.name.family;
      const auto [entry, is_new] = position_of.try_emplace({member.name.part, family}, found.size());
      if (is_new) found.emplace_back();
      found[entry->second].members.push_back(&member);
      found[entry->second].shape += member.shape;
    }
    std::ranges::stable_sort(found, std::greater{}, [](const Family& family) { return family.shape.size(); });
    return found;
  }

  static void put_within(Member& part, const Member& whole) {
    part.device->parent = whole.device->id;
    if (!whole.holds_others() || part.holds_others()) part.whole = &whole;
  }

  void doubt(const Family& family) const {
    for (const Member* member : family.members) {
      if (!vouched_ && member->is_free && !disjoint_.contains(member))
        member->device->apart = Exclusion{Reason::kUnplaced};
    }
  }

  void doubt_being_within(const Family& family) const {
    for (Member* member : family.members) {
      member->may_lie_outside = member->is_free && !disjoint_.contains(member);
      if (member->may_lie_outside) member->device->apart = Exclusion{Reason::kUnplaced};
    }
  }

  /// "node2-cpu" is no part of "node1".
  void doubt_parts_of_other_nodes() {
    for (Member& part : members_) {
      const std::string id = plain_id(part.device->id);
      const std::string start = id.substr(0, id.find('-'));
      const auto is_its_peer = [&](const Member& node) {
        return node.holds_others() && node.name.family == read_part_name(start).family;
      };
      const auto is_its_own = [&](const Member& node) { return plain_id(node.device->id) == start; };
      if (part.is_open() && std::ranges::any_of(members_, is_its_peer) && std::ranges::none_of(members_, is_its_own))
        doubt_being_within({{&part}});
    }
  }

  /// "gpu0-memory" lies within "gpu0". DRAM is listed within its package, yet comes on top, and "zone0-1" may be DRAM.
  void link_by_prefix() {
    std::map<std::string, const Member*, std::less<>> by_id;
    for (const Member& member : members_) by_id[plain_id(member.device->id)] = &member;
    for (Member& part : members_) {
      const std::string id = plain_id(part.device->id);
      for (std::size_t dash = id.find('-'); dash != std::string::npos; dash = id.find('-', dash + 1)) {
        const auto found = by_id.find(id.substr(0, dash));
        if (found == by_id.end() || found->second->device->apart) continue;
        const Member& whole = *found->second;
        const bool may_be_dram = part.device->kind == DeviceKind::kMemory ||
                                 id.find_first_not_of("0123456789", dash + 1) == std::string::npos;
        if ((whole.device->kind == DeviceKind::kCpu && may_be_dram) ||
            (part.is_free && part.shape.passes(whole.shape) && !part.shape.resembles(whole.shape)))
          continue;
        put_within(part, whole);
      }
    }
  }

  void link_to_packages() {
    const auto packages = families([](const Member& one) { return one.name.part == Part::kPackage; });
    const auto cpus = families([](const Member& one) { return one.name.part == Part::kCpu; });
    if (packages.empty() && cpus.empty()) return;
    const Family& whole = packages.empty() ? cpus.front() : packages.front();
    for (Member& part : members_) {
      if (part.is_open() && lies_in_package(part.name.part) && whole.shape.size().second > 0)
        put_within(part, whole.first());
    }
    for (const Family& family : cpus) {
      if (packages.empty() || family.shape.passes(whole.shape)) continue;
      for (Member* part : family.members) put_within(*part, whole.first());
    }
  }

  /// Sets it apart if it is the copy, integral, running mean or sum of others.
  void compare_with_others(Member& one) {
    const bool may_be_anything = one.has_no_place() || one.name.part == Part::kTotal;
    const auto is_peer = [&](const Member& other) { return other.name.family == one.name.family; };
    const bool has_peers = std::ranges::count_if(members_, is_peer) > 1;
    for (const Member& other : members_) {
      if (&other == &one || !other.is_open()) continue;
      const bool is_mirror = &other < &one && are_one_counter(one, other);
      // Two loads can look alike, so more must speak for it: a name that says no more, or one being the other's
      // integral.
      const bool is_likely = one.is_counter() != other.is_counter() || one.name.is_plain ||
                             (other.has_no_place() && other.name.is_plain) || one.shape.follows(other.shape, 0.002);
      const bool may_be_view = !is_peer(other) && !one.holds_others() &&
                               (may_be_anything ? &other < &one || !other.has_no_place()
                                                : !has_peers && one.name.part == other.name.part && &other < &one);
      if (!is_mirror && !(may_be_view && other.name.part != Part::kTotal && is_likely &&
                          one.shape.resembles(other.shape) && one.shape.follows(other.shape, 0.5)))
        continue;
      one.device->apart = Exclusion{Reason::kSecondView, other.device->id};
      return;
    }
    if (has_peers && !may_be_anything) return;
    for (const Family& peers :
         families([&](const Member& other) { return other.name.part == one.name.part && !is_peer(other); })) {
      if (peers.members.size() == 1 ||
          !one.shape.times(static_cast<double>(peers.members.size())).follows(peers.shape, 0.002))
        continue;
      one.device->apart = Exclusion{Reason::kSecondView, peers.first().device->id};
      return;
    }
    find_sum(one, families([&](const Member& other) {
               return &other != &one &&
                      (may_be_anything || one.holds_others() || other.device->kind == one.device->kind);
             }));
  }

  /// What adds up to another reading does not overlap.
  void find_sum(Member& whole, const std::vector<Family>& parts) {
    constexpr std::size_t kMostCombined = 10;
    const bool tries_each = parts.size() <= kMostCombined;
    std::vector<const Member*> best;
    double least_apart_w = kForever;
    for (unsigned choice = tries_each ? (1U << parts.size()) - 1 : 1; choice > 0; --choice) {
      PowerShape sum;
      std::vector<const Member*> chosen;
      for (std::size_t i = 0; i < parts.size(); ++i) {
        if (tries_each && ((choice >> i) & 1U) == 0) continue;
        sum += parts[i].shape;
        chosen.insert(chosen.end(), parts[i].members.begin(), parts[i].members.end());
      }
      // Power and a counter are not read at the same moments.
      const bool is_mixed =
          std::ranges::any_of(chosen, [&](auto* part) { return part->is_counter() != whole.is_counter(); });
      if ((chosen.size() < 2 && whole.name.part != Part::kTotal) || !whole.shape.follows(sum, is_mixed ? 0.05 : 0.01))
        continue;
      const double apart_w = std::abs(whole.shape.size().first - sum.size().first);
      if (apart_w < least_apart_w) std::tie(best, least_apart_w) = std::pair(chosen, apart_w);
    }
    disjoint_.insert(best.begin(), best.end());
    if (!best.empty() && whole.name.part != Part::kNode) whole.device->apart = Exclusion{Reason::kSumOfColumns};
  }

  /// Where each is the larger at times, neither lies within the other.
  static bool cross(const PowerShape& a, const PowerShape& b) { return a.passes(b) && b.passes(a) && !a.resembles(b); }

  /// Of several accounts of one kind of device, the largest counts.
  void settle_rivals(DeviceKind kind) {
    const auto rivals = families([&](const Member& one) { return one.device->kind == kind && !one.has_no_place(); });
    for (std::size_t i = 1; i < rivals.size(); ++i) {
      const Family& largest = rivals.front();
      const bool are_sides_of_package =
          lies_in_package(rivals[i].first().name.part) && rivals[i].first().name.part != largest.first().name.part;
      if (!are_sides_of_package && !cross(rivals[i].shape, largest.shape)) doubt(rivals[i]);
    }
  }

  void settle_unknowns() {
    const auto has = [&](DeviceKind kind) {
      return std::ranges::any_of(
          members_, [&](const Member& one) { return one.device->kind == kind && one.name.part != Part::kMemory; });
    };
    const bool may_be_gpus_memory = has(DeviceKind::kGpu) && !has(DeviceKind::kCpu);
    const auto is_unknown = [&](const Member& one) {
      return one.has_no_place() || (one.name.part == Part::kMemory && may_be_gpus_memory);
    };
    std::vector<Family> counted = families([&](const Member& one) { return !one.holds_others() && !is_unknown(one); });
    const std::vector<Family> wholes = families([](const Member& one) { return one.holds_others(); });
    PowerShape known;
    for (const Family& family : counted) known += family.shape;
    const bool has_parts = !counted.empty();
    const bool has_most_parts =
        counted.size() > 1 && (has(DeviceKind::kGpu) || std::ranges::count(members_, Part::kComponent, [](auto& one) {
                                                          return one.name.part;
                                                        }) > 0);
    for (Family& family : families([&](const Member& one) { return !one.holds_others() && is_unknown(one); })) {
      // A column that is called just "power", and is above all the parts together.
      if (family.first().name.family == "-device#" && family.members.size() == 1 && wholes.empty() && has_most_parts &&
          !known.passes(family.shape)) {
        family.first().device->kind = DeviceKind::kNode;
        continue;
      }
      const bool is_empty = family.shape.size().second == 0;
      // Beside a node alone it may be anything, such as the switch above it.
      if (!wholes.empty() && !is_empty && family.first().name.part == Part::kUnknown &&
          (!has_parts || family.shape.passes(wholes.front().shape)))
        doubt_being_within(family);
      const bool stands_alone =
          std::ranges::all_of(counted, [&](const Family& other) { return cross(family.shape, other.shape); });
      if (!stands_alone && !is_empty) doubt(family);
      if (family.first().is_open()) counted.push_back(std::move(family));
    }
  }

  /// Or they would stand in for a whole that is counted already.
  void set_parts_apart_with_wholes() {
    for (const Member& part : members_) {
      for (const Member* whole = part.whole; whole != nullptr && !part.device->apart; whole = whole->whole) {
        if (whole->device->apart) part.device->apart = Exclusion{Reason::kPartOf, whole->device->id};
      }
    }
  }

  /// The largest view of the node is the outermost.
  void nest() {
    std::vector<Family> nodes = families([](const Member& one) { return one.device->kind == DeviceKind::kNode; });
    std::vector<Device*> in_order;
    for (const Family& family : nodes) {
      const Family& largest = nodes.front();
      const bool is_feed = &family == &largest || (family.first().is_free && cross(family.shape, largest.shape));
      // "plug kitchen" and "plug office" may be two feeds, while "wall" and "system" are two views of one.
      const bool may_be_feed = !is_feed && !largest.first().name.is_plain && family.first().is_free;
      if (may_be_feed) doubt(family);
      for (const Member* member : family.members) {
        if (member->is_free && family.shape.size().second == 0 && members_.size() > family.members.size())
          member->device->apart = Exclusion{Reason::kUnreadable};
        member->device->topology.is_own_feed = is_feed || may_be_feed;
        // It is not known which of them lies within which feed.
        if (!is_feed && !may_be_feed && largest.members.size() > 1 && !member->device->apart)
          member->device->apart = Exclusion{Reason::kPartOfNode};
      }
    }
    for (const bool are_feeds : {true, false}) {
      for (const Family& family : nodes) {
        for (const Member* member : family.members) {
          if (member->device->topology.is_own_feed == are_feeds) in_order.push_back(member->device);
        }
      }
    }
    std::ranges::reverse(in_order);
    const auto modules =
        families([](const Member& one) { return one.device->kind == DeviceKind::kModule && one.is_free; });
    for (const Member& member : members_) {
      if (member.device->kind == DeviceKind::kNode) continue;
      in_order.push_back(member.device);
      if (!modules.empty() && !member.holds_others() && member.device->parent.empty())
        member.device->parent = modules.front().first().device->id;
    }
    nest_in_nodes(in_order);
    for (const Member& member : members_) {
      if (member.may_lie_outside) member.device->parent.clear();
    }
  }

  std::vector<Member> members_;
  bool vouched_;
  std::set<const Member*> disjoint_;
};

}  // namespace

void place_devices(Measurement& log, const FreeNames& names, bool vouched) {
  constexpr double kReadingsPerStretch = 200;
  std::map<std::string, const Track*> track_of;
  double longest_s = 0;
  for (const Track& track : log.tracks) {
    if (is_status(track.channel.quantity) || track.series->size() == 0) continue;
    track_of.emplace(track.channel.device, &track);
    longest_s = std::max(
        longest_s, kReadingsPerStretch * track.series->span().length() / static_cast<double>(track.series->size()));
  }
  std::map<std::string, std::vector<Member>> by_host;
  for (Device& device : log.devices) {
    if (!track_of.contains(device.id)) continue;
    const auto free = names.find(device.id);
    by_host[device.identity.host].push_back(
        {&device, track_of[device.id],
         free != names.end() ? free->second : read_part_name(device.id.substr(device.id.rfind(':') + 1)),
         free != names.end()});
  }
  const Interval span = log.span();
  for (auto& entry : by_host) {
    std::vector<Member>& members = entry.second;
    const bool are_peers = std::ranges::all_of(members, [&](const Member& one) {
      return one.name.family == members.front().name.family && one.name.part == Part::kGpu;
    });
    if (are_peers) continue;
    for (Member& member : members) member.shape = PowerShape(*member.track, span, longest_s);
    Placement(std::move(members), vouched).run();
  }
}

}  // namespace truewatt
