#include "engine/cluster/protocol.h"

#include <doctest/doctest.h>

#include "engine/cluster/roster.h"
#include "net/connect.h"
#include "tests/cluster/worker_threads.h"
#include "tests/model/llama_8b.h"

using namespace bramble;

namespace {

net::Channel call(const net::Address& address, const Greeting& greeting) {
  return {net::connect(address, "the worker", wire::encode(greeting)).link, {}};
}

}  // namespace

TEST_CASE("a message survives the wire, and no cut or padded one is accepted") {
  Assignment sent{llama_8b(), 1, {{"the root"}, {"worker a\n", {"::1", 7}}}};
  net::Message bytes = wire::encode(sent);
  const auto received = wire::decode<Assignment>(bytes);
  CHECK(received.config.types == sent.config.types);
  CHECK(received.config.hyper.rope_frequencies == sent.config.hyper.rope_frequencies);
  CHECK(received.peers.at(1).name == "worker a?");
  CHECK(received.peers.at(1).address == net::Address{"::1", 7});
  for (size_t size = 0; size < bytes.size(); size += 7) {
    REQUIRE_THROWS_AS(wire::decode<Assignment>(std::span(bytes).first(size)), net::LinkError);
  }
  bytes.emplace_back();
  CHECK_THROWS_AS(wire::decode<Assignment>(bytes), net::LinkError);
}

TEST_CASE("a worker refuses another version in words") {
  const WorkerThreads workers(1, 1);
  for (const Greeting greeting :
       {Greeting{.protocol = protocol_version + 1}, Greeting{.numerics = numerics_version + 1}}) {
    const auto verdict = wire::decode<Verdict>(call(workers.addresses[0], greeting).receive());
    CHECK(verdict.kind == Verdict::Kind::refused);
    CHECK(verdict.reason.find("install the same version") != std::string::npos);
  }
}

TEST_CASE("a worker listed twice is an error, and one that serves another root is busy") {
  const WorkerThreads workers(1, 1);
  Roster first;
  CHECK_THROWS_WITH(first.enlist({workers.addresses[0], workers.addresses[0]}),
                    doctest::Contains("listed twice"));
  CHECK_THROWS_WITH_AS(Roster().enlist(workers.addresses), doctest::Contains("busy with another root"),
                       net::LinkError);
}

TEST_CASE("a worker explains a bad assignment and takes the next root") {
  const WorkerThreads workers(1, 1);
  for (uint64_t session = 1; session <= 2; ++session) {
    net::Channel channel = call(workers.addresses[0], {.session = session});
    REQUIRE(wire::decode<Verdict>(channel.receive()).kind == Verdict::Kind::accepted);
    CHECK(wire::decode<NodeInfo>(channel.receive()).available_memory > 0);
    channel.send(wire::encode(Assignment{llama_8b(), 5, {{"the root"}, {"worker"}}}));
    CHECK_THROWS_WITH(channel.receive(), "the worker left: the assigned rank is out of range");
  }
}

TEST_CASE("the root learns which worker left") {
  WorkerThreads workers(2, 1);
  Roster roster;
  roster.enlist(workers.addresses);
  workers.stop(1);
  CHECK_THROWS_AS(roster.members()[0].channel->receive(), net::LinkError);
  CHECK(roster.explain("a symptom") ==
        "worker " + net::to_string(workers.addresses[1]) + " left: it is shutting down");
}
