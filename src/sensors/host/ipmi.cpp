#include <fcntl.h>
#include <fmt/format.h>
#include <linux/ipmi.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <cstring>

#include "core/sensor/presets.hpp"
#include "sensors/common/file_source.hpp"
#include "sensors/kinds.hpp"

namespace truewatt {
namespace {

/// DCMI's "get power reading", through the kernel's IPMI driver.
class Dcmi {
 public:
  explicit Dcmi(Descriptor device) : device_(std::move(device)) {}

  /// `failure` says why there are none.
  std::optional<std::int64_t> watts() {
    constexpr unsigned char kGroup = 0xDC, kMeasuring = 0x40;
    std::array<unsigned char, 4> question{kGroup, 1, 0, 0};
    ipmi_system_interface_addr bmc{IPMI_SYSTEM_INTERFACE_ADDR_TYPE, IPMI_BMC_CHANNEL, 0};
    ipmi_req request{
        reinterpret_cast<unsigned char*>(&bmc), sizeof bmc, ++message_, {0x2C, 0x02, question.size(), question.data()}};
    if (::ioctl(device_.get(), IPMICTL_SEND_COMMAND, &request) != 0) return fail(std::strerror(errno));
    Reply answer{};
    const int size = receive(answer);
    if (size <= 0) return fail("the BMC does not answer");
    if (answer[0] != 0 || size < 19 || answer[1] != kGroup)
      return fail(fmt::format("the BMC has no DCMI power reading (code {:#x})", answer[0]));
    if ((answer[18] & kMeasuring) == 0) return fail("the BMC's power measurement is switched off");
    const int value = answer[2] + 256 * answer[3];
    return value == 0xFFFF ? fail("the BMC has no reading") : value;
  }

  std::string failure;

 private:
  using Reply = std::array<unsigned char, 64>;

  std::optional<std::int64_t> fail(std::string why) {
    failure = std::move(why);
    return std::nullopt;
  }

  /// Late answers to earlier questions are passed over.
  int receive(Reply& answer) const {
    for (int tries = 0; tries < 16; ++tries) {
      pollfd waiting{device_.get(), POLLIN, 0};
      ipmi_addr sender{};
      ipmi_recv reply{.addr = reinterpret_cast<unsigned char*>(&sender), .addr_len = sizeof sender};
      reply.msg.data = answer.data();
      reply.msg.data_len = answer.size();
      if (::poll(&waiting, 1, 1500) <= 0 || ::ioctl(device_.get(), IPMICTL_RECEIVE_MSG_TRUNC, &reply) != 0) break;
      if (reply.msgid == message_) return reply.msg.data_len;
    }
    return 0;
  }

  Descriptor device_;
  long message_ = 0;
};

}  // namespace

void discover_ipmi(Discovery& discovery, const SensorOptions& /*options*/) {
  constexpr const char* kKind = "The node through IPMI";
  const std::filesystem::path path = host_path(is_present(host_path("dev/ipmi0")) ? "dev/ipmi0" : "dev/ipmi/0");
  if (!is_present(path))
    return discovery.unavailable.push_back({kKind, "there is no /dev/ipmi0; on a server, run modprobe ipmi_devintf"});
  Descriptor device(::open(path.c_str(), O_RDWR | O_CLOEXEC));
  if (device.get() < 0) {
    return discovery.unavailable.push_back(
        {kKind, fmt::format("cannot open {}: {}", path.string(), std::strerror(errno)),
         "have root start truewatt serve; access to the device itself would give full control of the BMC", false,
         DeviceKind::kNode});
  }
  const auto dcmi = std::make_shared<Dcmi>(std::move(device));
  if (!dcmi->watts())
    return discovery.unavailable.push_back({kKind, dcmi->failure, "try ipmitool dcmi power activate, or --redfish"});
  const auto source = std::make_shared<FileSource>();
  source->is_slow = true;
  source->shortest_wait_s = 0.48;
  source->timeout_s = 0.6;
  source->devices.push_back({"ipmi", DeviceKind::kNode, "BMC", "", local_identity("ipmi"), "dcmi"});
  source->add(
      Quantity::kPower, "DCMI", 1, [dcmi] { return dcmi->watts(); }, bmc_guess());
  discovery.sources.push_back(source);
}

}  // namespace truewatt
