// Usage: standin-mpi-job SECONDS
// With SECONDS negative, rank 0 leaves with status 0 while the others wait for it.
// Each rank marks "solve" for that long, while GPU g of each node draws 300 + 50 g watts. The ranks end one by one.
#include <mpi.h>
#include <unistd.h>

#include <cstdio>

#include "true_power.hpp"
#include "truewatt/truewatt.h"

int main(int argc, char** argv) {
  constexpr int kGpus = 4;
  MPI_Init(&argc, &argv);
  MPI_Comm node{};
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  int local_rank = 0;
  MPI_Comm_rank(node, &local_rank);
  if (std::atof(argv[1]) < 0 && local_rank == 0) _exit(0);
  standin::TruePower truth;
  const auto draw = [&](double watts, double more_per_gpu) {
    for (int gpu = 0; gpu < kGpus && local_rank == 0; ++gpu)
      truth.add({standin::now(), 1.0 * gpu, watts + more_per_gpu * gpu});
  };
  MPI_Barrier(MPI_COMM_WORLD);
  truewatt_begin_synced("solve");
  draw(300, 50);
  usleep(static_cast<useconds_t>(std::atof(argv[1]) * 1e6));
  draw(standin::kIdleWatts, 0);
  truewatt_end_synced("solve");
  int one = 1;
  int ranks = 0;
  MPI_Allreduce(&one, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (local_rank == 0) std::printf("%d ranks\n", ranks);
  MPI_Finalize();
  usleep(100'000 * local_rank);
}
