#include "net/connect.h"

#include <doctest/doctest.h>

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
  CHECK_THROWS_WITH_AS(connect(address, "the peer", {}), "cannot reach the peer: Connection refused",
                       LinkError);
}

TEST_CASE("a caller that never finishes its greeting does not hold up the next") {
  Listener listener({"127.0.0.1", 0}, 2);
  const std::vector greeting{std::byte{7}, std::byte{8}};
  const Connection silent = connect(listener.address(), "", std::span(greeting).first(1));
  const Connection prompt = connect(listener.address(), "", greeting);
  CHECK(prompt.loopback);
  CHECK(listener.accept(Milliseconds(10'000)).value().greeting == greeting);
  CHECK_FALSE(listener.accept(Milliseconds(10)).has_value());
}
