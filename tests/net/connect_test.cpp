#include "net/connect.h"

#include <doctest/doctest.h>

#include "net/link_speed.h"

using namespace bramble::net;

TEST_CASE("addresses are read in every usual form") {
  CHECK(parse_address("pi-2.local", 9999) == Address{"pi-2.local", 9999});
  CHECK(parse_address("127.0.0.1:80", 9999) == Address{"127.0.0.1", 80});
  CHECK(parse_address("[::1]:80", 9999) == Address{"::1", 80});
  CHECK(parse_address("::1", 9999) == Address{"::1", 9999});
  CHECK(to_string({"::1", 80}) == "[::1]:80");
  for (const char* bad :
       {"", ":80", "a:", "a:0", "a:65536", "a:8o", "[::1", "[::1]80", "http://a:80", "a b:1"}) {
    INFO(std::string(bad));
    CHECK_THROWS_AS(parse_address(bad, 9999), std::invalid_argument);
  }
}

TEST_CASE("a busy port and a closed one are named") {
  std::optional<Listener> listener(std::in_place, Address{"127.0.0.1", 0}, 1);
  const Address address = listener->address();
  const std::string busy = "cannot listen on " + to_string(address);
  CHECK_THROWS_WITH(Listener(address, 1), doctest::Contains(busy.c_str()));
  listener.reset();
  CHECK_THROWS_WITH_AS(connect(address, "the peer", {}, {}), "cannot reach the peer: Connection refused",
                       LinkError);
}

TEST_CASE("callers that never finish their greetings do not hold up the next, however many they are") {
  Listener listener({"127.0.0.1", 0}, 2);
  const std::vector greeting{std::byte{7}, std::byte{8}};
  std::vector<Link> silent(200);
  for (Link& link : silent) link = connect(listener.address(), "", {}, std::span(greeting).first(1));
  const Link prompt = connect(listener.address(), "", {}, greeting);
  CHECK(listener.accept(Milliseconds(10'000)).value().greeting == greeting);
  CHECK_FALSE(listener.accept(Milliseconds(10)).has_value());
}

TEST_CASE("loopback is told from the rest") {
  for (const char* host : {"127.0.0.1", "127.9.9.9", "::1", "localhost"}) CHECK(is_loopback(host));
  for (const char* host : {"0.0.0.0", "::", "192.0.2.1", "127.example", "pi2"}) {
    CHECK_FALSE(is_loopback(host));
  }
}

TEST_CASE("a link's speed is read with its units, less Ethernet's and TCP's overhead") {
  const LinkSpeed speed = parse_link_speed("1Gbit, 125us");
  CHECK(speed.bytes_per_second * 8 == doctest::Approx(941.5e6).epsilon(0.001));  // as iperf3 shows on gigabit
  CHECK(speed.delay_seconds == doctest::Approx(125e-6));
  CHECK(to_string(parse_link_speed("100mbit,1.5ms")) == "100mbit,1500us");
  for (const char* bad :
       {"", "1gbit", "1gb,1ms", "1gbit,1", "1gbit,-1us", "nangbit,1us", "0mbit,1us", "1gbit,2000ms"}) {
    INFO(std::string(bad));
    CHECK_THROWS_AS(parse_link_speed(bad), std::invalid_argument);
  }
}
