#include "server/commands/process/reach.h"

#include <arpa/inet.h>
#include <fmt/format.h>

namespace bramble {
namespace {

// What a client on this machine connects to.
net::Address local_address(const net::Address& listening) {
  if (listening.host == "0.0.0.0") return {"127.0.0.1", listening.port};
  if (listening.host == "::") return {"::1", listening.port};
  return listening;
}

}  // namespace

bool is_loopback(const std::string& host) {
  if (in_addr v4{}; inet_pton(AF_INET, host.c_str(), &v4) == 1)
    return ntohl(v4.s_addr) >> 24U == IN_LOOPBACKNET;
  if (in6_addr v6{}; inet_pton(AF_INET6, host.c_str(), &v6) == 1) return IN6_IS_ADDR_LOOPBACK(&v6);
  return host == "localhost";
}

std::string api_advice(const net::Address& listening) {
  constexpr std::string_view body =
      R"({"model": "any", "messages": [{"role": "user", "content": "Hello!"}]})";
  const std::string_view reach =
      is_loopback(listening.host)
          ? "Only this machine can connect. To open the API to the LAN, add --host 0.0.0.0."
          : "The API is open to the network and has no authentication: use it only on a LAN you trust.";
  return fmt::format(
      "The OpenAI API is at http://{0}/v1. Try it:\n\n"
      "  curl http://{0}/v1/chat/completions -H 'Content-Type: application/json' -d '{1}'\n\n{2}\n",
      net::to_string(local_address(listening)), body, reach);
}

std::string worker_advice(const net::Address& listening) {
  if (is_loopback(listening.host)) {
    return "Only a root on this machine can connect. To open this worker to the LAN, add --host 0.0.0.0.\n";
  }
  return "Warning: links between nodes have no authentication or encryption. Anyone who can reach this port "
         "can use this worker, so run it only on a LAN you trust.\n";
}

}  // namespace bramble
