// A worker with a root that may say anything.
#include "engine/cluster/protocol.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "engine/cluster/planning/memory_budget.h"
#include "engine/cluster/rank.h"
#include "engine/model/state/state_shape.h"
#include "tests/fuzz/targets.h"

namespace bramble::fuzz {
namespace {

constexpr size_t most_fuzzed_orders = 8;

template <class Message>
bool decodes_as(std::span<const std::byte> bytes) try {
  expect(wire::encode(wire::decode<Message>(bytes)).size() == bytes.size(), "a message is read whole");
  return true;
} catch (const net::LinkError&) {
  return false;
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
         assignment.emulation == net::Emulation{} &&
         saved_bytes(state_shapes(config.spec), {{0, config.context}, true}) <= (1 << 16);
}

// Puts a new connection under the worker's socket, on which a peer has sent `bytes` and closed. Returns the
// peer's end.
net::Link reconnect_with(int worker_socket, std::string_view bytes) {
  std::array<int, 2> ends{};
  expect(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0, "sockets can be made");
  dup2(ends[0], worker_socket);
  close(ends[0]);
  net::Link far_end(ends[1], "worker");
  far_end.send_all(std::as_bytes(std::span(bytes)));
  shutdown(ends[1], SHUT_WR);
  return far_end;
}

// For each order, every peer sends the order, `data` and zeros. What the worker leaves unread is dropped, so
// an input need not know how much each order takes.
void follow_orders(const Assignment& assignment, std::string_view orders, std::string_view data) {
  static Compute compute(1, nullptr);
  std::vector<net::Link> links(assignment.peers.size());
  std::vector<int> sockets;
  for (size_t rank = 0; rank < links.size(); ++rank) {
    if (rank == assignment.rank) continue;
    sockets.push_back(socket(AF_UNIX, SOCK_STREAM, 0));
    links[rank] = net::Link(sockets.back(), "peer");
  }
  compute.weights.release_unusable();
  Rank rank(assignment, std::move(links), compute, {});
  for (const Piece& piece : rank.pieces(assignment.rank)) {
    rank.weights().store(piece, std::vector(piece.bytes, std::byte{0x2c}).data());
  }
  for (; orders.size() >= sizeof(Order); orders.remove_prefix(sizeof(Order))) {
    std::string bytes = std::string(orders.substr(0, sizeof(Order))).append(data);
    bytes.resize(32768);
    std::vector<net::Link> far_ends(sockets.size());
    std::ranges::transform(sockets, far_ends.begin(), [&](int own) { return reconnect_with(own, bytes); });
    if (!rank.follow_order()) return;
  }
}

}  // namespace

// Two bytes give the length of a message. After an Assignment, a byte gives the number of orders; those
// follow, and then the data that comes with each, such as embeddings or saved state.
bool protocol(std::string_view input) try {
  size_t size = take_byte(input);
  size = size << 8 | take_byte(input);
  const std::span<const std::byte> message = std::as_bytes(std::span<const char>(take_bytes(input, size)));
  if (std::ranges::max({decodes_as<Greeting>(message), decodes_as<Verdict>(message),
                        decodes_as<NodeInfo>(message), decodes_as<NodeSpeed>(message),
                        decodes_as<Instruction>(message), decodes_as<Notice>(message)})) {
    return true;
  }
  const auto assignment = wire::decode<Assignment>(message);
  validate(assignment);
  if (!is_small(assignment)) return false;
  const size_t count = take_byte(input) % (most_fuzzed_orders + 1);
  const std::string_view orders = take_bytes(input, count * sizeof(Order));
  follow_orders(assignment, orders, input);
  return true;
} catch (const net::LinkError&) {
  return false;
} catch (const std::invalid_argument&) {
  return false;
}

}  // namespace bramble::fuzz
