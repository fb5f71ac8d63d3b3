// A worker with a root that may say anything.
#include "engine/cluster/protocol.h"

#include <sys/socket.h>

#include <array>

#include "engine/cluster/planning/memory_budget.h"
#include "engine/cluster/rank.h"
#include "tests/fuzz/targets.h"

namespace bramble::fuzz {
namespace {

template <class Message>
void try_decoding(std::span<const std::byte> bytes) try {
  wire::decode<Message>(bytes);
} catch (const net::LinkError&) {
  return;
}

// Small enough for all that the worker sends to fit a socket's buffer, and to run quickly.
bool is_small(const Assignment& assignment) {
  const ModelConfig& config = assignment.config;
  const auto is_narrow = [](const TensorSpec& tensor) {
    return std::max(tensor.shape.rows, tensor.shape.columns) <= 512 && tensor.experts <= 8;
  };
  return config.spec.layers.size() <= 2 && std::ranges::all_of(tensors_of(config.spec), is_narrow) &&
         memory_need(config, Partition(config.spec, assignment.plan).slices[assignment.rank]).weights <
             (1 << 20) &&
         config.batch_size <= 4 && config.context <= 64 && assignment.peers.size() <= 4 &&
         assignment.emulation == net::Emulation{};
}

// Each peer sends `stream`, then zeros, and closes.
void follow_orders(const Assignment& assignment, std::string_view stream) {
  static Compute compute(1, nullptr);
  std::string bytes(stream.substr(0, 4096));
  bytes.resize(16384);
  std::vector<net::Link> links(assignment.peers.size()), far_ends;
  for (size_t rank = 0; rank < links.size(); ++rank) {
    if (rank == assignment.rank) continue;
    std::array<int, 2> ends{};
    expect(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0, "sockets can be made");
    links[rank] = net::Link(ends[0], "peer");
    far_ends.emplace_back(ends[1], "worker").send_all(std::as_bytes(std::span(bytes)));
    shutdown(ends[1], SHUT_WR);
  }
  compute.weights.release_unusable();
  Rank rank(assignment, std::move(links), compute, {});
  for (const Piece& piece : rank.pieces(assignment.rank)) {
    rank.weights().store(piece, std::vector(piece.bytes, std::byte{0x2c}).data());
  }
  for (int order = 0; order < 2; ++order) rank.follow_order();
}

}  // namespace

// Two bytes give the length of a message; it is followed by what comes over the mesh.
bool protocol(std::string_view input) try {
  size_t size = take_byte(input);
  size = size << 8 | take_byte(input);
  size = std::min(size, input.size());
  const std::span<const std::byte> message = std::as_bytes(std::span(input.substr(0, size)));
  try_decoding<Greeting>(message);
  try_decoding<Verdict>(message);
  try_decoding<NodeInfo>(message);
  try_decoding<NodeSpeed>(message);
  try_decoding<Instruction>(message);
  try_decoding<Notice>(message);
  const auto assignment = wire::decode<Assignment>(message);
  validate(assignment);
  if (is_small(assignment)) follow_orders(assignment, input.substr(size));
  return true;
} catch (const net::LinkError&) {
  return false;
} catch (const std::invalid_argument&) {
  return false;
}

}  // namespace bramble::fuzz
