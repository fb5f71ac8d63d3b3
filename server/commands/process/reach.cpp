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

struct Example {
  std::string_view route, body;
};

Example example_for(ModelKind kind) {
  if (kind == ModelKind::embedding) return {"embeddings", R"({"input": "Hello!"})"};
  if (kind == ModelKind::reranker) return {"rerank", R"({"query": "Hello?", "documents": ["Hello!"]})"};
  return {"chat/completions", R"({"model": "any", "messages": [{"role": "user", "content": "Hello!"}]})"};
}

}  // namespace

std::string api_advice(const net::Address& listening, ModelKind kind, bool has_key) {
  const std::string url = "http://" + net::to_string(local_address(listening));
  std::string chat;
  if (kind == ModelKind::chat) {
    chat = fmt::format("Chat at {0}/ in a browser, or with: bramble chat --url {0}\n", url);
  }
  std::string reach;
  if (has_key) reach = "Requests need the API key; for that line, put it in BRAMBLE_API_KEY.\n";
  if (net::is_loopback(listening.host)) {
    reach += "Only this machine can connect. To open the API to the LAN, add --host 0.0.0.0.\n";
  }
  const auto [route, body] = example_for(kind);
  return fmt::format(
      "{0}The OpenAI API is at {1}/v1. Try it:\n\n"
      "  curl {1}/v1/{2}{3} -H 'Content-Type: application/json' -d '{4}'\n\n{5}",
      chat, url, route, has_key ? R"( -H "Authorization: Bearer $BRAMBLE_API_KEY")" : "", body, reach);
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
