#include "engine/cluster/worker.h"

#include <spdlog/spdlog.h>

#include <optional>
#include <set>
#include <system_error>
#include <utility>

#include "engine/cluster/stall_timer.h"
#include "engine/cluster/worker/session.h"
#include "net/connect.h"
#include "net/discovery.h"

namespace bramble {
namespace {

// Long enough for a root to wait for a lost worker, or to be restarted.
constexpr std::chrono::seconds weight_keeping_time{60};
// How long a root's call waits for the last session's thread; less than the root waits for the answer.
constexpr std::chrono::seconds session_ending_time{3};
// A datagram's sender can be forged, and must not fill the log.
constexpr size_t most_strangers_named = 16;

std::string stall_reason() {
  return fmt::format("it has made no progress for {} seconds; check its disk and its memory",
                     net::stall_limit.count());
}

std::jthread answer_discovery(const net::ClusterKey& key, const net::Address& address) {
  if (!key || net::is_loopback(address.host)) return {};
  try {
    return std::jthread([beacon = net::Beacon(key, address)](const std::stop_token& stop) {
      std::set<std::string> strangers;
      while (!stop.stop_requested()) {
        const std::optional<std::string> host = beacon.answer(net::stop_check_interval);
        if (!host || strangers.size() == most_strangers_named || !strangers.insert(*host).second) continue;
        spdlog::warn("the root at {} has another cluster key; to join it, give every node the same key",
                     *host);
      }
    });
  } catch (const std::system_error& error) {
    spdlog::warn("{}; a root must name this worker in --workers", error.what());
    return {};
  }
}

}  // namespace

struct Worker::State {
  explicit State(WorkerOptions worker_options)
      : options(std::move(worker_options)),
        compute(options.threads, options.kernels, options.gpu),
        listener(options.listen, wire::encode(Greeting{}).size(), options.key) {}

  Verdict judge(const Greeting& greeting, bool holds_key) const;
  void admit(net::Arrival arrival);
  bool end_session();
  void watch_for_stall();
  void attend();

  const WorkerOptions options;
  Compute compute;
  net::Listener listener;
  std::optional<WorkerSession> session;
  net::Clock::time_point weights_last_used;
  StallTimer stall_timer{compute.pool.pulse()};
  bool is_stuck = false;
  bool is_leaving = false;
};

// Reasons follow the worker's name in the root's message.
Verdict Worker::State::judge(const Greeting& greeting, bool holds_key) const {
  // First, since `bramble health` has no key.
  if (is_stuck) return {Verdict::Kind::stuck, "is stuck: " + stall_reason()};
  if (options.key && !holds_key) {
    return {Verdict::Kind::refused, "has a cluster key and the root has none; give every node the same key"};
  }
  if (greeting.protocol != protocol_version || greeting.numerics != numerics_version) {
    return {Verdict::Kind::refused,
            fmt::format("runs another version of Bramble (protocol {} and numerics {}, against the root's {} "
                        "and {}); install the same version on every node",
                        protocol_version, numerics_version, greeting.protocol, greeting.numerics)};
  }
  if (is_leaving) return {Verdict::Kind::busy, "is shutting down"};
  // A root that starts a later session has given up the last, though word of that may still be on its way.
  if (!session || session->over() || session->id().root == greeting.session.root) return {};
  return {Verdict::Kind::busy, "is busy with another root, at " + session->root()};
}

void Worker::State::admit(net::Arrival arrival) {
  const auto greeting = wire::decode<Greeting>(arrival.greeting);
  if (greeting.magic != Greeting::expected_magic) {
    spdlog::warn("ignored a caller from {} that is not a Bramble node; the HTTP API is on the root",
                 arrival.link.peer());
    return;
  }
  Verdict verdict = judge(greeting, arrival.holds_key);
  if (greeting.purpose == Greeting::Purpose::mesh) {
    const bool may_link = verdict.kind == Verdict::Kind::accepted || verdict.kind == Verdict::Kind::busy;
    if (may_link && session && session->id() == greeting.session) {
      session->add_link(greeting.rank, std::move(arrival.link));
    }
    return;
  }
  if (verdict.kind == Verdict::Kind::accepted && greeting.purpose == Greeting::Purpose::control) {
    if (session && !session->over() && greeting.session.number <= session->id().number) return;
    if (end_session()) {
      session.emplace(greeting.session, std::move(arrival.link), compute, options);
      return;
    }
    verdict = {Verdict::Kind::busy, "is still ending its last session"};
  }
  net::Channel channel(std::move(arrival.link), {});
  channel.send(wire::encode(verdict));
  if (verdict.kind == Verdict::Kind::accepted) channel.send(wire::encode(compute.describe()));
}

// Joining a thread that is stuck would leave nobody to say so. Returns whether there is no session now.
bool Worker::State::end_session() {
  if (!session) return true;
  session->end();
  const auto deadline = net::Clock::now() + session_ending_time;
  while (!session->finished() && net::Clock::now() < deadline) {
    std::this_thread::sleep_for(net::Milliseconds(5));
  }
  if (session->finished()) session.reset();
  return !session;
}

void Worker::State::watch_for_stall() {
  if (!session) compute.pool.pulse().stir();
  const bool was_stuck = std::exchange(is_stuck, stall_timer.look() >= net::stall_limit && session);
  if (!is_stuck || was_stuck) return;
  session->end(stall_reason());
  spdlog::warn("this worker leaves its root until it moves again: {}", stall_reason());
}

void Worker::State::attend() {
  try {
    if (auto arrival = listener.accept(net::stop_check_interval)) admit(std::move(*arrival));
  } catch (const net::LinkError& error) {
    spdlog::debug("{}", error.what());
  }
  if (session && session->has_assignment()) weights_last_used = net::Clock::now();
  if (session && session->finished()) session.reset();
  watch_for_stall();
  if (!session && net::Clock::now() - weights_last_used > weight_keeping_time) compute.weights.release();
}

Worker::Worker(const WorkerOptions& options) : state_(std::make_unique<State>(options)) {}

Worker::~Worker() = default;

net::Address Worker::address() const {
  return state_->listener.address();
}

void Worker::run(const std::stop_token& stop) {
  State& state = *state_;
  const std::jthread beacon = answer_discovery(state.options.key, address());
  while (!stop.stop_requested()) state.attend();

  state.is_leaving = true;
  if (state.session && state.session->has_assignment() && state.options.drain_time.count() > 0) {
    spdlog::info("leaving after the root's running request; a second signal ends at once");
    state.session->notify({Notice::Kind::leaving});
    const auto deadline = net::Clock::now() + state.options.drain_time;
    while (state.session && net::Clock::now() < deadline) state.attend();
  }
  state.session.reset();
}

}  // namespace bramble
