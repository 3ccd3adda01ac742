// Captures a repeated sequence of small kernel launches, and replays it as one CUDA graph.
#pragma once

#include "core/cuda/runtime.cuh"

// A zero-initialised GpuReplay has no graph.
struct GpuReplay {
    int run_count;
    cudaGraphExec_t graph;
};

static inline void gpu_replay_reset(GpuReplay *replay) {
    if (replay->graph)
        cudaGraphExecDestroy(replay->graph);
    *replay = {};
}

// Captures on a non-blocking stream, since a blocking one would fail other threads' use of stream
// 0.
template <typename Launches>
static bool gpu_capture_graph(cudaGraphExec_t *executable, Launches launches, Error *err) {
    cudaStream_t stream = nullptr;
    cudaGraph_t graph = nullptr;
    if (!cuda_check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), err))
        return false;
    bool ok = cuda_check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed), err) &&
              launches(stream);
    const cudaError_t capture_status = cudaStreamEndCapture(stream, &graph);
    ok = ok && cuda_check(capture_status, err) &&
         cuda_check(cudaGraphInstantiateWithFlags(executable, graph, 0), err);
    if (graph)
        cudaGraphDestroy(graph);
    cudaStreamDestroy(stream);
    return ok;
}

// Runs `launches(stream)` in order on the default stream. Until the next gpu_replay_reset, every
// call must make the same launches, and only the first may allocate.
template <typename Launches>
static bool gpu_replay_launch(GpuReplay *replay, Launches launches, Error *err) {
    enum { DIRECT_RUN_COUNT = 3 }; // a capture costs about as much as this many runs
    if (replay->run_count < DIRECT_RUN_COUNT) {
        replay->run_count++;
        return launches(cudaStreamPerThread);
    }
    return (replay->graph || gpu_capture_graph(&replay->graph, launches, err)) &&
           cuda_check(cudaGraphLaunch(replay->graph, cudaStreamPerThread), err);
}
