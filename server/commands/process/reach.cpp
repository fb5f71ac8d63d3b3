#include "server/commands/process/reach.h"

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

std::string api_advice(const net::Address& listening, bool has_key) {
  constexpr std::string_view body =
      R"({"model": "any", "messages": [{"role": "user", "content": "Hello!"}]})";
  std::string reach;
  if (has_key) reach = "Requests need the API key; for that line, put it in BRAMBLE_API_KEY.\n";
  if (net::is_loopback(listening.host)) {
    reach += "Only this machine can connect. To open the API to the LAN, add --host 0.0.0.0.\n";
  }
  return fmt::format(
      "Chat at http://{0}/ in a browser, or with: bramble chat --url http://{0}\n"
      "The OpenAI API is at http://{0}/v1. Try it:\n\n"
      "  curl http://{0}/v1/chat/completions{1} -H 'Content-Type: application/json' -d '{2}'\n\n{3}",
      net::to_string(local_address(listening)),
      has_key ? R"( -H "Authorization: Bearer $BRAMBLE_API_KEY")" : "", body, reach);
}

std::string worker_advice(const net::Address& listening, bool has_key) {
  if (has_key) return "Only a root with the same cluster key can use it.\n";
  if (net::is_loopback(listening.host)) {
    return "Only a root on this machine can connect. To open this worker to the LAN, give every node a key "
           "from 'bramble keygen' in BRAMBLE_CLUSTER_KEY, or add --insecure.\n";
  }
  return "Warning: without a cluster key, links have no authentication or encryption. Anyone who can reach "
         "this port can use this worker, so run it only on a LAN you trust.\n";
}

}  // namespace bramble
