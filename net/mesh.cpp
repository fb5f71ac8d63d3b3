#include "net/mesh.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <thread>
#include <utility>

namespace bramble::net {
namespace {

// Waking from poll costs more than most exchanges take, so a rank spins first. An idle one soon sleeps.
constexpr Milliseconds spin_before_sleep{3};
// A yield that takes this long has run another program. Beside one, a spinning thread loses whole time
// slices, whereas a sleeping one is woken at once.
constexpr std::chrono::microseconds crowded_yield{500};
constexpr Milliseconds crowded_time{50};
// A stuck rank names itself sooner. This is for ranks that all wait for each other.
constexpr auto standstill_limit = stall_limit * 3 / 2;

Clock::duration duration_of(double seconds) {
  return std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

}  // namespace

size_t Mesh::Outbox::send(const Link& link) {
  const size_t count = is_empty() ? 0 : link.send_some(std::span(bytes).subspan(sent));
  sent += count;
  return count;
}

size_t Mesh::Transfer::send() {
  const size_t posted = outbox != nullptr ? outbox->send(*link) : 0;
  if (outbox != nullptr && !outbox->is_empty()) return posted;
  const bool stamp_follows = withheld == 0 && outgoing_stamp.bytes_left > 0;
  const auto ready = outgoing.first(outgoing.size() - withheld);
  const size_t count = ready.empty() ? 0 : link->send_some(ready, stamp_follows);
  outgoing = outgoing.subspan(count);
  if (stamp_follows && outgoing.empty()) outgoing_stamp.bytes_left -= link->send_some(outgoing_stamp.rest());
  return posted + count;
}

size_t Mesh::Transfer::receive() {
  const size_t count = incoming.empty() ? 0 : link->receive_some(incoming);
  incoming = incoming.subspan(count);
  if (incoming.empty() && incoming_stamp.bytes_left > 0) {
    incoming_stamp.bytes_left -= link->receive_some(incoming_stamp.rest());
  }
  return count;
}

bool Mesh::Transfer::is_pending() const {
  return outgoing.size() + outgoing_stamp.bytes_left + incoming.size() + incoming_stamp.bytes_left > 0;
}

short Mesh::Transfer::awaited_events() const {
  const bool has_posted = outbox != nullptr && !outbox->is_empty();
  return static_cast<short>((outgoing.size() + outgoing_stamp.bytes_left > 0 || has_posted ? POLLOUT : 0) |
                            (incoming.size() + incoming_stamp.bytes_left > 0 ? POLLIN : 0));
}

Mesh::Mesh(size_t rank, std::vector<Link> links, std::stop_token stop, Emulation emulation)
    : rank_(rank),
      links_(std::move(links)),
      stop_(std::move(stop)),
      emulated_(emulation.link),
      stamp_bytes_(emulation == Emulation{} ? 0 : sizeof(Clock::time_point)),
      transfers_(size() - 1),
      waits_(size() - 1),
      outboxes_(size()),
      clock_(emulation.has_own_clocks) {}

std::vector<size_t> Mesh::unreachable_ranks() const {
  std::vector<size_t> ranks;
  for (size_t rank = 0; rank < size(); ++rank) {
    if (rank != rank_ && links_[rank].is_path_doubtful()) ranks.push_back(rank);
  }
  return ranks;
}

void Mesh::check_stop() const {
  if (pulse_ != nullptr) pulse_->stir();
  if (stop_.stop_requested()) throw LinkError("the exchange was interrupted");
}

void Mesh::pass_time(const IdleWork& idle_work) const {
  if (idle_work && idle_work()) return;
  const auto start = Clock::now();
  std::this_thread::yield();
  if (Clock::now() - start < crowded_yield) return;
  // Once may be chance.
  if (start - std::exchange(last_slow_yield_, start) < 2 * crowded_time) {
    crowded_until_ = start + crowded_time;
  }
}

// Sends and receives together: two ranks that only sent would block once their buffers filled.
void Mesh::complete(std::span<Transfer> transfers, std::span<pollfd> waits, Clock::duration spin,
                    const IdleWork& idle_work) const {
  auto sleep_at = Clock::now() + spin;
  Clock::duration quiet_time{};
  // On an own clock only the calls that move bytes take time. A real rank makes the others while it waits
  // anyway.
  const bool is_timed = clock_.is_own() && transfers[0].outbox != nullptr;
  auto own_time = is_timed ? clock_.now() : Clock::time_point();
  const auto move = [&](Transfer& transfer, size_t (Transfer::*call)()) {
    if (is_timed) clock_.set(own_time);
    const size_t count = concerning(transfer.peer, [&] { return (transfer.*call)(); });
    if (is_timed && count > 0) own_time = clock_.now();
    return count;
  };
  while (true) {
    check_stop();
    size_t moved = 0;
    for (Transfer& transfer : transfers) moved += move(transfer, &Transfer::send);
    size_t watched = 0;
    for (Transfer& transfer : transfers) {
      moved += move(transfer, &Transfer::receive);
      if (const short events = transfer.awaited_events()) {
        waits[watched++] = {transfer.link->descriptor(), events, 0};
      }
    }
    if (moved > 0 && pulse_ != nullptr) pulse_->beat();
    if (std::ranges::none_of(transfers, &Transfer::is_pending)) return;

    if (moved > 0) {
      sleep_at = Clock::now() + spin;
      quiet_time = {};
    } else if (Clock::now() < sleep_at) {
      pass_time(idle_work);
    } else if (poll(waits.data(), watched, stop_check_interval.count()) == 0) {
      check_quiet_links(transfers, quiet_time += stop_check_interval);
    }
  }
}

void Mesh::check_quiet_links(std::span<const Transfer> transfers, Clock::duration quiet_time) const {
  const bool is_standstill =
      last_progress_ && std::min(quiet_time, Clock::now() - last_progress_()) > standstill_limit;
  for (const Transfer& transfer : transfers) {
    concerning(transfer.peer, [&] {
      transfer.link->check_path();
      if (!is_standstill || transfer.awaited_events() == 0) return;
      transfer.link->fail(fmt::format("no node has made progress for {} seconds", standstill_limit.count()));
    });
  }
}

void Mesh::await_emulated_arrival(const IdleWork& idle_work) const {
  Clock::time_point arrival;
  for (const Transfer& transfer : transfers_) arrival = std::max(arrival, transfer.incoming_stamp.time);
  if (clock_.is_own()) {
    while (idle_work && clock_.now() < arrival && idle_work()) {
    }
    return clock_.set(std::max(clock_.now(), arrival));
  }
  for (auto now = Clock::now(); now < arrival; now = Clock::now()) {
    check_stop();
    arrival - now > 2 * spin_before_sleep ? std::this_thread::sleep_for(spin_before_sleep)
                                          : pass_time(idle_work);
  }
}

template <class Describe>
void Mesh::begin(const Describe& describe) {
  for (size_t i = 0; i < transfers_.size(); ++i) {
    // Each rank starts with its successor, so that they do not all send to the same one first.
    const size_t peer = (rank_ + 1 + i) % size();
    Transfer& transfer = transfers_[i] = {.peer = peer, .link = &links_[peer], .outbox = &outboxes_[peer]};
    describe(peer, transfer);
    transfer.withheld = transfer.outgoing.size();
    if (!transfer.outgoing.empty()) transfer.outgoing_stamp.bytes_left = stamp_bytes_;
    if (!transfer.incoming.empty()) transfer.incoming_stamp.bytes_left = stamp_bytes_;
    traffic_.bytes_sent += transfer.outgoing.size();
    traffic_.bytes_received += transfer.incoming.size();
  }
}

// Returns when the last of these bytes would arrive.
Clock::time_point Mesh::emulate_sending(size_t bytes, Clock::time_point now) {
  emulated_wire_free_ =
      std::max(emulated_wire_free_, now) + duration_of(emulated_.seconds_to_send(static_cast<double>(bytes)));
  return emulated_wire_free_ + duration_of(emulated_.delay_seconds);
}

// Lets all but the last `withheld` bytes go.
void Mesh::release(Transfer& transfer, size_t withheld, Clock::time_point now) {
  if (withheld >= transfer.withheld) return;
  transfer.outgoing_stamp.time = emulate_sending(std::exchange(transfer.withheld, withheld) - withheld, now);
}

void Mesh::begin_all_gather(Parts parts, std::span<const size_t> group) {
  own_bytes_ = parts[rank_].size();
  begin([&](size_t peer, Transfer& transfer) {
    if (std::ranges::count(group, peer) == 0) return;
    transfer.outgoing = parts[rank_];
    transfer.incoming = parts[peer];
  });
}

void Mesh::offer(size_t ready_bytes) {
  const auto start = clock_.now();
  for (Transfer& transfer : transfers_) {
    release(transfer, own_bytes_ - ready_bytes, start);
    concerning(transfer.peer, [&] {
      transfer.send();
      // Small parts fit the sockets' buffers, and reading them early would only cost a call.
      if (transfer.incoming.size() > 32768) transfer.receive();
    });
  }
  traffic_.time += clock_.now() - start;
}

void Mesh::finish(const IdleWork& idle_work) {
  if (transfers_.empty()) return;
  const auto start = clock_.now();
  for (Transfer& transfer : transfers_) release(transfer, 0, start);
  const bool must_sleep = clock_.is_own() || start < crowded_until_;
  complete(transfers_, waits_, must_sleep ? Milliseconds() : spin_before_sleep, idle_work);
  await_emulated_arrival(idle_work);

  ++traffic_.collectives;
  traffic_.time += clock_.now() - start;
}

void Mesh::gather(Parts parts) {
  begin([&](size_t peer, Transfer& transfer) {
    if (peer == 0) transfer.outgoing = parts[rank_];
    if (rank_ == 0) transfer.incoming = parts[peer];
  });
  finish();
}

void Mesh::broadcast(std::span<std::byte> bytes) {
  begin([&](size_t peer, Transfer& transfer) {
    if (rank_ == 0) transfer.outgoing = bytes;
    if (peer == 0) transfer.incoming = bytes;
  });
  finish();
}

std::span<std::byte> Mesh::post(size_t peer, size_t bytes) {
  if (bytes == 0) return {};
  auto& [waiting, sent] = outboxes_[peer];
  waiting.erase(waiting.begin(), waiting.begin() + static_cast<ptrdiff_t>(std::exchange(sent, 0)));
  waiting.resize(waiting.size() + bytes + stamp_bytes_);
  const std::span message = std::span(waiting).last(bytes + stamp_bytes_);
  if (stamp_bytes_ > 0) {
    const Clock::time_point arrival = emulate_sending(bytes, clock_.now());
    std::memcpy(&message[bytes], &arrival, sizeof arrival);
  }
  traffic_.bytes_sent += bytes;
  return message.first(bytes);
}

void Mesh::flush() {
  for (size_t peer = 0; peer < size(); ++peer) {
    concerning(peer, [&] { outboxes_[peer].send(links_[peer]); });
  }
}

void Mesh::collect(Parts parts, const IdleWork& idle_work) {
  begin([&](size_t peer, Transfer& transfer) { transfer.incoming = parts[peer]; });
  finish(idle_work);
}

void Mesh::collect(size_t peer, std::span<std::byte> bytes) {
  begin([&](size_t other, Transfer& transfer) {
    if (other == peer) transfer.incoming = bytes;
  });
  finish();
}

void Mesh::send(size_t peer, std::span<const std::byte> bytes) const {
  Transfer transfer{.peer = peer, .link = &links_[peer], .outgoing = bytes};
  pollfd wait{};
  complete({&transfer, 1}, {&wait, 1}, {}, {});
}

void Mesh::receive(size_t peer, std::span<std::byte> bytes) const {
  Transfer transfer{.peer = peer, .link = &links_[peer], .incoming = bytes};
  pollfd wait{};
  complete({&transfer, 1}, {&wait, 1}, {}, {});
}

}  // namespace bramble::net
