// Preloaded into MPI programs: compares the nodes' clocks at start and end, and can mark the calls that wait.
#include <atomic>
#include <cstdio>

#include "hooks/mpi_clock.hpp"
#include "marks/marks.hpp"

namespace {

namespace marks = truewatt::marks;
using truewatt::hooks::Word;

// As many as the longest call has. What is passed on beyond a call's own is never looked at.
#define TRUEWATT_PARAMETERS \
  Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k, Word l, Word m
#define TRUEWATT_ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m

enum class Role { kInit, kFinalize, kWait };

// MPICH's Fortran calls go through its C ones.
constinit thread_local int depth = 0;
const bool marks_calls = std::getenv("TRUEWATT_MPI_CALLS") != nullptr;

void compare_clocks(const char* moment) {
  const truewatt::hooks::ClockOffset found = truewatt::hooks::ClockExchange::measure();
  if (!found.is_measured) return;
  const auto report = [&](const char* what, double value) {
    char name[32];
    std::snprintf(name, sizeof name, "%s_%s", moment, what);
    marks::report_clock_fact(name, value);
  };
  report("offset_s", found.offset_s);
  report("error_s", found.error_s);
  report("at_s", static_cast<double>(marks::clock_ns()) * 1e-9);
}

int pass_on(std::atomic<void*>& next, const char* symbol, const char* region, Role role, TRUEWATT_PARAMETERS) {
  if (next == nullptr) next = truewatt::hooks::next_mpi_symbol(symbol);
  if (next == nullptr) {
    std::fprintf(stderr, "truewatt: %s was called, and no MPI library has it; leave out --mpi\n", symbol);
    std::abort();
  }
  const bool is_outermost = depth++ == 0;
  const bool is_marked = is_outermost && role == Role::kWait && marks_calls;
  if (is_outermost && role == Role::kFinalize) compare_clocks("final");
  // The region is the time within the call, which no queue on a GPU can move.
  if (is_marked) marks::mark(marks::Kind::kBegin, region, marks::Sync::kWaited);
  const int status = reinterpret_cast<int (*)(TRUEWATT_PARAMETERS)>(next.load())(TRUEWATT_ARGUMENTS);
  if (is_marked) marks::mark(marks::Kind::kEnd, region, marks::Sync::kWaited);
  int is_up = 0;
  if (is_outermost && role == Role::kInit && truewatt::hooks::call_mpi("PMPI_Initialized", &is_up) && is_up != 0)
    compare_clocks("init");
  --depth;
  return status;
}

}  // namespace

#define TRUEWATT_WRAP_ONE(symbol, region, role)                               \
  extern "C" [[gnu::visibility("default")]] int symbol(TRUEWATT_PARAMETERS) { \
    static constinit std::atomic<void*> next = nullptr;                       \
    return pass_on(next, #symbol, region, Role::role, TRUEWATT_ARGUMENTS);    \
  }
#define TRUEWATT_WRAP(name, fortran, role)                \
  TRUEWATT_WRAP_ONE(MPI_##name, "MPI_" #name, role)       \
  TRUEWATT_WRAP_ONE(mpi_##fortran##_, "MPI_" #name, role) \
  TRUEWATT_WRAP_ONE(mpi_##fortran##_f08_, "MPI_" #name, role)

// MPI 4 has a second form, with large counts, of each call that moves data.
#define TRUEWATT_WRAP_DATA(name, fortran) \
  TRUEWATT_WRAP(name, fortran, kWait)     \
  TRUEWATT_WRAP_ONE(MPI_##name##_c, "MPI_" #name, kWait)

TRUEWATT_WRAP(Init, init, kInit)
TRUEWATT_WRAP(Init_thread, init_thread, kInit)
TRUEWATT_WRAP(Finalize, finalize, kFinalize)
TRUEWATT_WRAP_DATA(Send, send)
TRUEWATT_WRAP_DATA(Ssend, ssend)
TRUEWATT_WRAP_DATA(Recv, recv)
TRUEWATT_WRAP_DATA(Sendrecv, sendrecv)
TRUEWATT_WRAP(Probe, probe, kWait)
TRUEWATT_WRAP(Wait, wait, kWait)
TRUEWATT_WRAP(Waitall, waitall, kWait)
TRUEWATT_WRAP(Waitany, waitany, kWait)
TRUEWATT_WRAP(Waitsome, waitsome, kWait)
TRUEWATT_WRAP(Barrier, barrier, kWait)
TRUEWATT_WRAP_DATA(Bcast, bcast)
TRUEWATT_WRAP_DATA(Reduce, reduce)
TRUEWATT_WRAP_DATA(Allreduce, allreduce)
TRUEWATT_WRAP_DATA(Reduce_scatter, reduce_scatter)
TRUEWATT_WRAP_DATA(Scan, scan)
TRUEWATT_WRAP_DATA(Gather, gather)
TRUEWATT_WRAP_DATA(Gatherv, gatherv)
TRUEWATT_WRAP_DATA(Allgather, allgather)
TRUEWATT_WRAP_DATA(Allgatherv, allgatherv)
TRUEWATT_WRAP_DATA(Scatter, scatter)
TRUEWATT_WRAP_DATA(Scatterv, scatterv)
TRUEWATT_WRAP_DATA(Alltoall, alltoall)
TRUEWATT_WRAP_DATA(Alltoallv, alltoallv)
TRUEWATT_WRAP_DATA(Bsend, bsend)
TRUEWATT_WRAP_DATA(Rsend, rsend)
TRUEWATT_WRAP_DATA(Mrecv, mrecv)
TRUEWATT_WRAP_DATA(Sendrecv_replace, sendrecv_replace)
TRUEWATT_WRAP_DATA(Exscan, exscan)
TRUEWATT_WRAP_DATA(Reduce_scatter_block, reduce_scatter_block)
TRUEWATT_WRAP_DATA(Alltoallw, alltoallw)
TRUEWATT_WRAP_DATA(Neighbor_allgather, neighbor_allgather)
TRUEWATT_WRAP_DATA(Neighbor_allgatherv, neighbor_allgatherv)
TRUEWATT_WRAP_DATA(Neighbor_alltoall, neighbor_alltoall)
TRUEWATT_WRAP_DATA(Neighbor_alltoallv, neighbor_alltoallv)
TRUEWATT_WRAP_DATA(Neighbor_alltoallw, neighbor_alltoallw)
TRUEWATT_WRAP(Mprobe, mprobe, kWait)
TRUEWATT_WRAP(Win_wait, win_wait, kWait)
TRUEWATT_WRAP(Win_flush, win_flush, kWait)
TRUEWATT_WRAP(Win_flush_all, win_flush_all, kWait)
TRUEWATT_WRAP(Win_fence, win_fence, kWait)
