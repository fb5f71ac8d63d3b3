#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace bramble::net {

struct Address {
  std::string host;  // a name, or an IPv4 or IPv6 address without brackets
  uint16_t port = 0;

  auto operator<=>(const Address&) const = default;
};

// Reads HOST, HOST:PORT or [IPV6]:PORT. Throws std::invalid_argument, quoting the text.
Address parse_address(std::string_view text, uint16_t default_port);

std::string to_string(const Address& address);

bool is_numeric(const std::string& host);
// Looks up no name; of names it knows only localhost.
bool is_loopback(const std::string& host);

}  // namespace bramble::net
