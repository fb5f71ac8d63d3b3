#include "net/channel.h"

#include <doctest/doctest.h>

#include "tests/net/link_pair.h"

using namespace bramble::net;

TEST_CASE("messages and a farewell outlast the sender") {
  auto [to_far, to_near] = link_pair();
  const std::stop_source alarm;
  Channel near(std::move(to_far), alarm);
  const Message large(max_message_bytes, std::byte{5});
  {
    Channel far(std::move(to_near), {});
    far.send(large);
    CHECK(near.receive() == large);
    far.send({});
    far.announce_failure("bad\nnews");
  }
  CHECK(near.receive().empty());
  CHECK_THROWS_WITH_AS(near.receive(), "far left: bad?news", LinkError);
  CHECK(alarm.stop_requested());
  CHECK(near.failure().value().announced);
}

TEST_CASE("a silent peer is lost, while one with nothing to say is kept by its heartbeats") {
  auto [to_idle, from_idle] = link_pair();
  const Channel watching_idle(std::move(to_idle), {});
  const Channel idle(std::move(from_idle), {});
  std::this_thread::sleep_for(Milliseconds(200));
  auto [to_frozen, frozen] = link_pair();
  Channel watching_frozen(std::move(to_frozen), {});
  CHECK_THROWS_WITH_AS(watching_frozen.receive(), "lost far: no heartbeat for 4 seconds", LinkError);
  CHECK_FALSE(watching_idle.failure().has_value());
}

TEST_CASE("another protocol is told from ours") {
  auto [to_far, to_near] = link_pair();
  Channel near(std::move(to_far), {});
  to_near.send_all(std::as_bytes(std::span("HTTP/1.1 400 Bad Request")));
  CHECK_THROWS_WITH_AS(near.receive(), "lost far: it does not speak Bramble's protocol", LinkError);
}
