#pragma once

#include <array>
#include <string>

#include <map>
#include <optional>
#include <vector>
#include "platform/host.hpp"
#include "sensors/gpu/nvml_api.hpp"

namespace truewatt {

constexpr const char* kNvmlLibrary = "libnvidia-ml.so.1";

/// An initialised NVML, shut down when its last user lets go of it.
struct NvmlSession : nvml::Api {
  NvmlSession() {
#define TRUEWATT_BIND(member, symbol, parameters) library.bind(member, #symbol);
    TRUEWATT_NVML_FUNCTIONS(TRUEWATT_BIND)
#undef TRUEWATT_BIND
    status = nvml::call(init);
  }
  NvmlSession(const NvmlSession&) = delete;
  NvmlSession& operator=(const NvmlSession&) = delete;
  ~NvmlSession() {
    if (status == nvml::kSuccess) nvml::call(shutdown);
  }
  SharedLibrary library{kNvmlLibrary};
  nvml::Status status;
  std::map<std::string, std::string> module_of_board;  ///< the ids of the modules found so far, by serial number
  std::optional<bool> tells_pcie;                      ///< asking takes 20 ms, so one GPU answers for all
  std::vector<int> fellow_ranks;                       ///< as in SensorOptions
};

/// A read that fails now and then must not cost the channel, so only a steady refusal counts as one.
template <typename Read>
nvml::Status persist(Read read) {
  nvml::Status status = read();
  for (int tries = 1; tries < 4 && status != nvml::kSuccess && status != nvml::kNotSupported; ++tries) status = read();
  return status;
}

/// From a function that fills a buffer. Empty if it fails.
template <typename Function, typename... Arguments>
std::string nvml_text(Function* function, Arguments... arguments) {
  std::array<char, 128> buffer{};
  const auto get = [&] { return nvml::call(function, arguments..., buffer.data(), unsigned{buffer.size() - 1}); };
  return persist(get) == nvml::kSuccess ? buffer.data() : "";
}

}  // namespace truewatt
