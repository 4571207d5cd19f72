// A CUDA program that knows nothing of Gridmark: heat spreads over two plates, on two streams.
//
//   heat [STEPS [ROWS_OF_A_BLOCK [graph]]]
#include <nvtx3/nvToolsExt.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <utility>

constexpr int kSweeps = 80;

__global__ void Ignite(float* plate, int size) {
  plate[blockIdx.y * size + blockIdx.x * blockDim.x + threadIdx.x] = threadIdx.x % 7;
}

template <int Reach>
__global__ void Spread(const float* from, float* to, int size) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const auto at = [&](int i, int j) { return from[(i & (size - 1)) * size + (j & (size - 1))]; };
  for (int y = blockIdx.y; y < size; y += gridDim.y)
    to[y * size + x] =
        0.25F * (at(y - Reach, x) + at(y + Reach, x) + at(y, x - Reach) + at(y, x + Reach));
}

int main(int argc, char** argv) {
  const int steps = argc > 1 ? std::atoi(argv[1]) : 30;
  const int size = 4096;
  const dim3 grid(size / 256, size / (argc > 2 ? std::atoi(argv[2]) : 16));
  cudaStream_t streams[2];
  float* plates[2][2];
  float* probe = nullptr;
  cudaEvent_t event;
  cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  cudaMallocHost(&probe, size * sizeof(float));
  for (int i = 0; i < 2; ++i) {
    cudaStreamCreate(&streams[i]);
    for (float*& plate : plates[i]) cudaMalloc(&plate, sizeof(float) * size * size);
    Ignite<<<dim3(grid.x, size), 256, 0, streams[i]>>>(plates[i][0], size);
  }
  const auto follow = [&](int later, int earlier) {
    cudaEventRecord(event, streams[earlier]);
    cudaStreamWaitEvent(streams[later], event);
  };
  const auto launch = [&] {
    follow(1, 0);
    for (int sweep = 0; sweep < kSweeps; ++sweep) {
      Spread<1><<<grid, 256, 0, streams[0]>>>(plates[0][sweep % 2], plates[0][1 - sweep % 2], size);
      Spread<2><<<grid, 256, 0, streams[1]>>>(plates[1][sweep % 2], plates[1][1 - sweep % 2], size);
    }
    follow(0, 1);
    Ignite<<<dim3(1, 1), 256, 0, streams[0]>>>(plates[0][0], size);
    cudaMemcpyAsync(probe, plates[0][0], size * sizeof(float), cudaMemcpyDeviceToHost, streams[0]);
  };
  cudaGraphExec_t replay = nullptr;
  if (argc > 3) {
    cudaGraph_t graph;
    cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal);
    launch();
    cudaStreamEndCapture(streams[0], &graph);
    cudaGraphInstantiate(&replay, graph);
  }
  auto start = std::chrono::steady_clock::now();
  for (int step = -3; step < steps; ++step) {
    if (step == 0) start = std::chrono::steady_clock::now();
    nvtxRangePushA("step");
    replay == nullptr ? launch() : void(cudaGraphLaunch(replay, streams[0]));
    cudaStreamSynchronize(streams[0]);
    nvtxRangePop();
  }
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  std::printf("step_ms %.4f\n", time.count() / steps);
  return cudaGetLastError() == cudaSuccess ? 0 : 1;
}
