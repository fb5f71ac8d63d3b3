#include <doctest/doctest.h>

#include "server/commands/client/event_reader.h"
#include "server/commands/process/reach.h"
#include "server/commands/root/ranks.h"

namespace bramble {
namespace {

bool has(const std::string& text, const char* part) {
  return text.find(part) != std::string::npos;
}

TEST_CASE("local ranks share the cores unless told a thread count") {
  CHECK(threads_per_rank({}, 8) == 0);
  CHECK(threads_per_rank({.local_workers = 1}, 8) == 4);
  CHECK(threads_per_rank({.local_workers = 2}, 8) == 2);
  CHECK(threads_per_rank({.local_workers = 7}, 4) == 1);
  CHECK(threads_per_rank({.nthreads = 3, .local_workers = 7}, 4) == 3);
}

TEST_CASE("a node on loopback says how to open it, and an open worker warns") {
  CHECK(has(worker_advice({"127.0.0.1", 1}, false), "bramble keygen"));
  CHECK(has(worker_advice({"0.0.0.0", 1}, false), "no authentication"));
  CHECK(has(api_advice({"127.0.0.1", 1}, ModelKind::chat, false), "--host 0.0.0.0"));
  CHECK(
      has(api_advice({"0.0.0.0", 1}, ModelKind::chat, false), "curl http://127.0.0.1:1/v1/chat/completions"));
}

TEST_CASE("a server's example suits its model") {
  const std::string advice = api_advice({"127.0.0.1", 1}, ModelKind::reranker, false);
  CHECK(has(advice, "/v1/rerank"));
  CHECK_FALSE(has(advice, "chat"));
}

TEST_CASE("server-sent events are the same however the bytes are cut") {
  const std::string_view stream =
      ": ping\n\nevent: x\r\ndata: one\r\ndata:two\r\n\r\ndata:  three\n\ndata: cut";
  for (size_t cut = 0; cut <= stream.size(); ++cut) {
    EventReader reader;
    std::vector<std::string> events = reader.push(stream.substr(0, cut));
    for (const std::string& event : reader.push(stream.substr(cut))) events.push_back(event);
    CHECK(events == std::vector<std::string>{"one\ntwo", " three"});
  }
}

}  // namespace
}  // namespace bramble
