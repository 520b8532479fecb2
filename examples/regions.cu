// nvcc regions.cu $(pkg-config --cflags --libs truewatt) && truewatt run -- ./a.out
// With --kernels, each kernel is a region too, timed by the GPU.
#include <truewatt/truewatt.h>

#include <cstdio>

__global__ void relax(float* values, int rounds) {
  float& value = values[blockIdx.x * blockDim.x + threadIdx.x];
  for (int round = 0; round < rounds; ++round) value = value * 0.999F + 1;
}

int main() {
  constexpr int kBlocks = 8192;
  constexpr int kThreads = 256;
  constexpr int kRounds = 200000;
  float* values = nullptr;
  if (const cudaError_t error = cudaMalloc(&values, sizeof(float) * kBlocks * kThreads)) {
    std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
    return 1;
  }
  for (int step = 0; step < 100; ++step) {
    truewatt_begin_synced("step");
    relax<<<kBlocks, kThreads>>>(values, kRounds);
    cudaDeviceSynchronize();
    truewatt_count("step", "flop", 2.0 * kBlocks * kThreads * kRounds);
    truewatt_end_synced("step");
  }
}
