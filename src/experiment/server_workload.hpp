#pragma once

#include <memory>
#include <vector>

#include "experiment/workload.hpp"
#include "llm/chat.hpp"

namespace truewatt {

/// Returns once the server has answered one request, which makes it load its model, and the chat knows what it needs of
/// it. Throws an Error.
void prime_server(Chat& chat, const WorkloadContext& context, double timeout_s);

/// One for each concurrency, rate and speed in the chat's options.
std::vector<std::unique_ptr<Workload>> server_workloads(const Chat& chat, const WorkloadContext& context);

}  // namespace truewatt
