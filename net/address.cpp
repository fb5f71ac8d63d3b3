#include "net/address.h"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <stdexcept>

namespace bramble::net {

Address parse_address(std::string_view text, uint16_t default_port) {
  const auto invalid = [&](std::string_view why) {
    return std::invalid_argument(fmt::format("{:?} is not HOST:PORT: {}", text, why));
  };
  std::string_view host = text;
  std::string_view rest;
  if (text.starts_with('[')) {
    const size_t close = text.find(']');
    if (close == std::string_view::npos) throw invalid("the ] is missing");
    host = text.substr(1, close - 1);
    rest = text.substr(close + 1);
  } else if (std::ranges::count(text, ':') == 1) {  // more make a bare IPv6 address
    host = text.substr(0, text.find(':'));
    rest = text.substr(host.size());
  }
  if (text.find("://") != std::string_view::npos) throw invalid("leave out the scheme");
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view(".-_:%").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (host.empty() || !std::ranges::all_of(host, allowed)) {
    throw invalid("the host must be a name or an IP address");
  }

  Address address{std::string(host), default_port};
  if (rest.empty()) return address;
  const char* end = rest.data() + rest.size();
  const auto result = std::from_chars(rest.data() + 1, end, address.port);
  if (rest.front() != ':' || result.ec != std::errc{} || result.ptr != end || address.port == 0) {
    throw invalid("the port must be from 1 to 65535");
  }
  return address;
}

std::string to_string(const Address& address) {
  if (address.host.find(':') != std::string::npos) return fmt::format("[{}]:{}", address.host, address.port);
  return fmt::format("{}:{}", address.host, address.port);
}

bool is_numeric(const std::string& host) {
  in_addr ignored{};
  return host.find(':') != std::string::npos || inet_pton(AF_INET, host.c_str(), &ignored) == 1;
}

bool is_loopback(const std::string& host) {
  if (in_addr v4{}; inet_pton(AF_INET, host.c_str(), &v4) == 1) {
    return ntohl(v4.s_addr) >> 24U == IN_LOOPBACKNET;
  }
  if (in6_addr v6{}; inet_pton(AF_INET6, host.c_str(), &v6) == 1) return IN6_IS_ADDR_LOOPBACK(&v6);
  return host == "localhost";
}

}  // namespace bramble::net
