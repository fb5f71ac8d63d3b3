#include "net/mesh.h"

#include <thread>
#include <utility>

namespace bramble::net {
namespace {

// Waking from poll costs more than most exchanges take, so a rank spins first. An idle one soon sleeps.
constexpr Milliseconds spin_before_sleep{3};

}  // namespace

Mesh::Mesh(size_t rank, std::vector<Link> links, std::stop_token stop)
    : rank_(rank),
      links_(std::move(links)),
      stop_(std::move(stop)),
      transfers_(size() - 1),
      waits_(size() - 1) {}

// Sends and receives together: two ranks that both only sent would block each other once their buffers
// filled.
void Mesh::complete(std::span<Transfer> transfers, std::span<pollfd> waits, Clock::duration spin) const {
  auto sleep_at = Clock::now() + spin;
  while (true) {
    if (stop_.stop_requested()) throw LinkError("the exchange was interrupted");
    size_t moved = 0;
    for (auto& [link, outgoing, incoming] : transfers) {
      const size_t count = outgoing.empty() ? 0 : link->send_some(outgoing);
      outgoing = outgoing.subspan(count);
      moved += count;
    }
    size_t pending = 0;
    for (auto& [link, outgoing, incoming] : transfers) {
      const size_t count = incoming.empty() ? 0 : link->receive_some(incoming);
      incoming = incoming.subspan(count);
      moved += count;
      const auto events =
          static_cast<short>((outgoing.empty() ? 0 : POLLOUT) | (incoming.empty() ? 0 : POLLIN));
      if (events != 0) waits[pending++] = {link->descriptor(), events, 0};
    }
    if (pending == 0) return;

    if (moved > 0) {
      sleep_at = Clock::now() + spin;
    } else if (Clock::now() < sleep_at) {
      std::this_thread::yield();  // the awaited rank may be sharing this core
    } else if (poll(waits.data(), pending, stop_check_interval.count()) == 0) {
      for (const Transfer& transfer : transfers) transfer.link->check_path();
    }
  }
}

template <class Describe>
void Mesh::with_each_peer(const Describe& describe) {
  if (transfers_.empty()) return;
  const auto start = Clock::now();
  for (size_t i = 0; i < transfers_.size(); ++i) {
    // Each rank starts with its successor, so that they do not all send to the same one first.
    const size_t peer = (rank_ + 1 + i) % size();
    Transfer& transfer = transfers_[i] = {.link = &links_[peer]};
    describe(peer, transfer);
    traffic_.bytes_sent += transfer.outgoing.size();
    traffic_.bytes_received += transfer.incoming.size();
  }
  complete(transfers_, waits_, spin_before_sleep);
  traffic_.time += Clock::now() - start;
}

void Mesh::all_gather(Parts parts) {
  with_each_peer([&](size_t peer, Transfer& transfer) {
    transfer.outgoing = parts[rank_];
    transfer.incoming = parts[peer];
  });
}

void Mesh::gather(Parts parts) {
  with_each_peer([&](size_t peer, Transfer& transfer) {
    if (peer == 0) transfer.outgoing = parts[rank_];
    if (rank_ == 0) transfer.incoming = parts[peer];
  });
}

void Mesh::scatter(Parts parts) {
  with_each_peer([&](size_t peer, Transfer& transfer) {
    if (rank_ == 0) transfer.outgoing = parts[peer];
    if (peer == 0) transfer.incoming = parts[rank_];
  });
}

void Mesh::broadcast(std::span<std::byte> bytes) {
  with_each_peer([&](size_t peer, Transfer& transfer) {
    if (rank_ == 0) transfer.outgoing = bytes;
    if (peer == 0) transfer.incoming = bytes;
  });
}

void Mesh::send(size_t peer, std::span<const std::byte> bytes) const {
  Transfer transfer{.link = &links_[peer], .outgoing = bytes};
  pollfd wait{};
  complete({&transfer, 1}, {&wait, 1}, {});
}

void Mesh::receive(size_t peer, std::span<std::byte> bytes) const {
  Transfer transfer{.link = &links_[peer], .incoming = bytes};
  pollfd wait{};
  complete({&transfer, 1}, {&wait, 1}, {});
}

}  // namespace bramble::net
