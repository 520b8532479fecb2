#pragma once

#include <unistd.h>

#include <cstdlib>
#include <ctime>

#include "hooks/mpi_library.hpp"

namespace truewatt::hooks {

/// How far this node's wall clock is ahead of rank 0's, give or take `error_s`.
struct ClockOffset {
  bool is_measured = false;  ///< on one rank of each node
  double offset_s = 0;
  double error_s = 0;
};

/// Each node's first rank asks rank 0 for the time, again and again, and keeps the quickest answer.
class ClockExchange {
 public:
  /// All ranks must call it together.
  static ClockOffset measure() {
    ClockExchange exchange;
    return exchange.mpi_.world == 0 ? ClockOffset{} : exchange.run();
  }

 private:
  static std::int64_t wall_ns() {
    timespec now{};
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1'000'000'000 + now.tv_nsec;
  }

  ClockOffset run() {
    int rank = 0;
    int ranks = 0;
    call_mpi("PMPI_Comm_rank", mpi_.world, &rank);
    call_mpi("PMPI_Comm_size", mpi_.world, &ranks);
    const bool is_first = is_first_on_node(rank, ranks);
    if (!call_mpi("PMPI_Comm_split", mpi_.world, is_first ? 0 : 1, rank, &nodes_)) return {};
    call_mpi("PMPI_Comm_size", nodes_, &ranks);
    for (int node = 1; rank == 0 && node < ranks; ++node) answer(node);
    const ClockOffset found = rank == 0 ? ClockOffset{true} : is_first ? ask(ranks) : ClockOffset{};
    sleep_until_all_are_done();
    call_mpi("PMPI_Comm_free", &nodes_);
    return found;
  }

  [[nodiscard]] bool is_first_on_node(int rank, int ranks) const {
    char name[256] = {};
    gethostname(name, sizeof name - 1);
    std::uint64_t own = 0xCBF29CE484222325ULL;
    for (const char* c = name; *c != 0; ++c) own = (own ^ static_cast<unsigned char>(*c)) * 0x100000001B3ULL;
    auto* all = static_cast<std::uint64_t*>(std::calloc(ranks, sizeof own));
    call_mpi("PMPI_Allgather", &own, 8, mpi_.byte, all, 8, mpi_.byte, mpi_.world);
    int first = 0;
    while (first < rank && all[first] != own) ++first;
    std::free(all);
    return first == rank;
  }

  bool send(std::int64_t value, int to) const { return send_(&value, 8, mpi_.byte, to, 0, nodes_) == 0; }
  bool receive(std::int64_t& value, int from) { return receive_(&value, 8, mpi_.byte, from, 0, nodes_, status_) == 0; }

  void answer(int node) {
    for (std::int64_t wants_more = 0; receive(wants_more, node) && wants_more != 0;) send(wall_ns(), node);
  }

  ClockOffset ask(int nodes) {
    constexpr int kFewestRounds = 10;
    constexpr double kGoodErrorS = 1e-4;
    // On busy cores a quick answer is rare. The nodes take turns, so they share a few seconds to wait for one.
    const std::int64_t longest_ns = 4'000'000'000 / nodes;
    ClockOffset best;
    std::int64_t turn_began = 0;
    for (int round = 0; round < kFewestRounds || (best.error_s > kGoodErrorS && wall_ns() - turn_began < longest_ns);
         ++round) {
      if (round >= kFewestRounds) usleep(200);
      const std::int64_t before = wall_ns();
      std::int64_t theirs = 0;
      if (!send(1, 0) || !receive(theirs, 0)) break;
      const std::int64_t after = wall_ns();
      if (round == 0) turn_began = after;
      const double half_s = static_cast<double>(after - before) * 0.5e-9;
      if (half_s >= 0 && (!best.is_measured || half_s < best.error_s))
        best = {true, static_cast<double>(before - theirs) * 1e-9 + half_s, half_s};
    }
    send(0, 0);
    return best;
  }

  /// A plain barrier would spin, on cores that the exchange may need.
  void sleep_until_all_are_done() {
    Word request = 0;
    if (!call_mpi("PMPI_Ibarrier", mpi_.world, &request)) return;
    for (int done = 0; call_mpi("PMPI_Test", &request, &done, +status_) && done == 0;) usleep(1000);
  }

  using Send = int(void*, int, Word, int, int, Word);
  using Receive = int(void*, int, Word, int, int, Word, void*);
  MpiHandles mpi_ = find_mpi_handles();
  Send* send_ = reinterpret_cast<Send*>(next_mpi_symbol("PMPI_Send"));
  Receive* receive_ = reinterpret_cast<Receive*>(next_mpi_symbol("PMPI_Recv"));
  Word nodes_ = 0;
  Word status_[8] = {};
};

}  // namespace truewatt::hooks
