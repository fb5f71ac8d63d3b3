// Fills a rank's weights. A worker computes only with strips whose checksums are the root's:
//
//   worker   whether it still holds its slice, which ends the transfer
//   worker   the checksum of each strip in its shard cache, and 0 for the others
//   root     for each piece, the true checksums of its strips, a seal, and the strips that differ
#pragma once

#include <atomic>

#include "engine/cluster/loading/model_reader.h"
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

// The root's two jobs. Both throw ReadError, and end early once the session's alarm is raised.
void read_slice(const ModelReader& model, const std::vector<Piece>& pieces, Weights& weights,
                ThreadPool& pool, const std::stop_token& alarm, LoadProgress& progress);
void send_slice(ModelReader& model, const std::vector<Piece>& pieces, const net::Mesh& mesh, size_t rank,
                LoadProgress& progress);

// A worker answers send_slice with one of these. Throws std::runtime_error for bytes spoilt on the way.
void decline_slice(const net::Mesh& mesh);
void receive_slice(const std::vector<Piece>& pieces, const net::Mesh& mesh, ShardCache& cache,
                   Weights& weights, ThreadPool& pool, const std::stop_token& alarm);

}  // namespace bramble
