#include "engine/cluster/worker.h"

#include <spdlog/spdlog.h>

#include <optional>
#include <utility>

#include "engine/cluster/worker_session.h"
#include "net/connect.h"

namespace bramble {

struct Worker::State {
  explicit State(const WorkerOptions& options)
      : compute(options.threads, options.kernels),
        listener(options.listen, wire::encode(Greeting{}).size()) {}

  std::optional<Verdict> objection(const Greeting& greeting) const;
  void admit(net::Arrival arrival);

  Compute compute;
  net::Listener listener;
  std::optional<WorkerSession> session;
};

// Reasons follow the worker's name in the root's message.
std::optional<Verdict> Worker::State::objection(const Greeting& greeting) const {
  if (greeting.protocol != protocol_version || greeting.numerics != numerics_version) {
    return Verdict{
        Verdict::Kind::refused,
        fmt::format("runs another version of Bramble (protocol {} and numerics {}, against the root's {} "
                    "and {}); install the same version on every node",
                    protocol_version, numerics_version, greeting.protocol, greeting.numerics)};
  }
  if (!session || session->over()) return std::nullopt;
  if (session->id() == greeting.session)
    return Verdict{Verdict::Kind::refused, "is listed twice in --workers"};
  return Verdict{Verdict::Kind::busy, "is busy with another root, at " + session->root()};
}

void Worker::State::admit(net::Arrival arrival) {
  const auto greeting = wire::decode<Greeting>(arrival.greeting);
  if (greeting.magic != Greeting::expected_magic) {
    spdlog::warn("ignored a caller from {} that is not a Bramble node; the HTTP API is on the root",
                 arrival.link.peer());
  } else if (greeting.purpose == Greeting::Purpose::mesh) {
    if (session && session->id() == greeting.session)
      session->add_link(greeting.rank, std::move(arrival.link));
  } else if (const auto verdict = objection(greeting)) {
    try {
      net::Channel(std::move(arrival.link), {}).send(wire::encode(*verdict));
    } catch (const net::LinkError& error) {
      spdlog::debug("{}", error.what());
    }
  } else {
    session.emplace(greeting.session, std::move(arrival.link), compute);
  }
}

Worker::Worker(const WorkerOptions& options) : state_(std::make_unique<State>(options)) {}

Worker::~Worker() = default;

net::Address Worker::address() const {
  return state_->listener.address();
}

void Worker::run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    if (auto arrival = state_->listener.accept(net::stop_check_interval)) state_->admit(std::move(*arrival));
  }
  state_->session.reset();
}

}  // namespace bramble
