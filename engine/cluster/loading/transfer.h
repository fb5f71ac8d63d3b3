// Fills a rank's weights. A worker first tells the root which strips it lacks, and is sent only those.
#pragma once

#include <atomic>

#include "engine/cluster/loading/shard_cache.h"
#include "engine/cpu/thread_pool.h"
#include "net/mesh.h"

namespace bramble {

// In bytes, over all ranks. Any thread may add to them.
struct LoadProgress {
  std::atomic<uint64_t> placed = 0;
  std::atomic<uint64_t> sent = 0;
};

uint64_t total_bytes(const std::vector<Piece>& pieces);

// The root's two jobs. Both throw ModelError, and end early once the session's alarm is raised.
void read_slice(const ModelDescription& model, const std::vector<Piece>& pieces, Weights& weights,
                ThreadPool& pool, const std::stop_token& alarm, LoadProgress& progress);
void send_slice(const ModelDescription& model, const std::vector<Piece>& pieces, const net::Mesh& mesh,
                size_t rank, LoadProgress& progress);

// A worker answers send_slice with one of these.
void decline_slice(const std::vector<Piece>& pieces, const net::Mesh& mesh);
void receive_slice(const std::vector<Piece>& pieces, const net::Mesh& mesh, ShardCache& cache,
                   Weights& weights, ThreadPool& pool, const std::stop_token& alarm);

}  // namespace bramble
