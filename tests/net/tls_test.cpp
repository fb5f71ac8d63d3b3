#include <doctest/doctest.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <thread>

#include "net/channel.h"
#include "tests/net/link_pair.h"

using namespace bramble::net;

namespace {

constexpr std::string_view key_text = "0123456789abcdef";

// Whether the listener saw the caller as holding its key.
bool call(const ClusterKey& caller_key, const ClusterKey& listener_key) {
  Listener listener({"127.0.0.1", 0}, 1, listener_key);
  std::promise<bool> holds_key;
  const std::jthread listening([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (const auto arrival = listener.accept(Milliseconds(20))) holds_key.set_value(arrival->holds_key);
    }
  });
  const std::byte greeting[1] = {};
  const Link link = connect(listener.address(), "the peer", caller_key, greeting);
  return holds_key.get_future().get();
}

}  // namespace

TEST_CASE("only the same key passes, and a mismatch is put in words") {
  const ClusterKey key(key_text);
  CHECK(call(key, ClusterKey(key_text)));
  CHECK_FALSE(call({}, key));
  CHECK_THROWS_WITH_AS(call(key, {}), doctest::Contains("the peer: it has no cluster key"), PeerRefused);
  CHECK_THROWS_WITH_AS(call(key, ClusterKey(ClusterKey::generate())),
                       doctest::Contains("the peer: it has another cluster key"), PeerRefused);
  CHECK_THROWS_AS(ClusterKey(key_text.substr(1)), std::invalid_argument);
}

TEST_CASE("with a key the wire does not show the text, and forged bytes end the link") {
  auto [to_far, to_near] = link_pair("near", "far", ClusterKey(key_text));
  const std::string text(100, 'x');
  to_far.send_all(std::as_bytes(std::span(text)));
  to_near.wait_until_readable(Milliseconds(10'000));
  std::string wire(1000, 0);
  wire.resize(recv(to_near.descriptor(), wire.data(), wire.size(), MSG_PEEK));
  CHECK(wire.size() > text.size());
  CHECK(wire.find("xxxx") == std::string::npos);
  std::string received(text.size(), 0);
  CHECK(to_near.receive_some(std::as_writable_bytes(std::span(received))) == text.size());
  CHECK(received == text);

  send(to_far.descriptor(), wire.data(), wire.size(), 0);  // a replay
  Channel channel(std::move(to_near), {});
  CHECK_THROWS_WITH_AS(channel.receive(), doctest::Contains("lost near: TLS failed"), LinkError);
}

TEST_CASE("a link that times out blames the path, with or without a key") {
  for (const ClusterKey& key : {ClusterKey(), ClusterKey(key_text)}) {
    const auto [to_far, to_near] = link_pair("near", "far", key);
    const unsigned milliseconds = 50;  // for which the far end, which never reads, may keep its window shut
    setsockopt(to_far.descriptor(), IPPROTO_TCP, TCP_USER_TIMEOUT, &milliseconds, sizeof milliseconds);
    try {
      to_far.send_all(std::vector<std::byte>(64 << 20));
      FAIL("everything was sent");
    } catch (const LinkError& error) {
      CAPTURE(std::string(error.what()));
      CHECK(error.is_unreachable);
    }
  }
}
