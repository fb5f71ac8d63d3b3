#include "engine/cluster/protocol.h"

#include <doctest/doctest.h>

#include <cmath>
#include <functional>

#include "engine/cluster/membership/control_channels.h"
#include "net/connect.h"
#include "tests/cluster/worker_threads.h"
#include "tests/model/llama_8b.h"

using namespace bramble;

namespace {

net::Channel call(const net::Address& address, const Greeting& greeting) {
  return {net::connect(address, "the worker", {}, wire::encode(greeting)), {}};
}

}  // namespace

TEST_CASE("a message survives the wire, and no cut or padded one is accepted") {
  Assignment sent{llama_8b(), 1, {{"the root"}, {"worker a\n", {"::1", 7}}}};
  sent.config.spec.layers[1].feed_forward = ExpertsSpec{64, 8, 2};
  net::Message bytes = wire::encode(sent);
  const auto received = wire::decode<Assignment>(bytes);
  CHECK(received.config.types == sent.config.types);
  CHECK(received.config.spec.ropes.at(0).dimensions == 128);
  CHECK(std::get<ExpertsSpec>(received.config.spec.layers.at(1).feed_forward).used == 2);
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

TEST_CASE("a worker is busy for another root, but not for a later session of its own") {
  const WorkerThreads workers(1, 1);
  const Peer worker{"the worker", workers.addresses[0]};
  ControlChannels first({.root = 1, .number = 1});
  first.connect(worker, {});
  CHECK_THROWS_WITH_AS(ControlChannels({.root = 2, .number = 5}).connect(worker, {}),
                       doctest::Contains("busy with another root"), net::LinkError);
  CHECK_NOTHROW(ControlChannels({.root = 1, .number = 2}).connect(worker, {}));
  CHECK_THROWS_AS(first.members()[0].channel->receive(), net::LinkError);
}

TEST_CASE("a worker explains a bad assignment and takes the next root") {
  const WorkerThreads workers(1, 1);
  uint64_t root = 0;
  const auto check_refusal = [&](const char* expected, const std::function<void(Assignment&)>& spoil) {
    Assignment assignment{llama_8b(), 1, {{"the root"}, {"worker"}}, {{1, 1}}};
    assignment.config.context = assignment.config.batch_size = 1;
    spoil(assignment);
    ControlChannels channels({++root, 1});
    channels.connect({"the worker", workers.addresses[0]}, {});
    net::Channel& channel = *channels.members()[0].channel;
    channel.send(wire::encode(Instruction{Instruction::Kind::take_assignment}));
    channel.send(wire::encode(assignment));
    CHECK_THROWS_WITH(channel.receive(), doctest::Contains(expected));
  };
  check_refusal("rank is out of range", [](Assignment& it) { it.rank = 5; });
  check_refusal("shares do not match", [](Assignment& it) { it.plan.shares = {0, 0}; });
  check_refusal("shares do not match", [](Assignment& it) { it.plan.shares = {1}; });
  check_refusal("do not match", [](Assignment& it) { it.plan.stages = {1}; });
  check_refusal("link to emulate", [](Assignment& it) { it.emulation.link.delay_seconds = NAN; });
  check_refusal("list of tensors", [](Assignment& it) { it.config.types.pop_back(); });
  check_refusal("more than it has available", [](Assignment& it) {
    for (LayerSpec& layer : it.config.spec.layers) layer.feed_forward = ExpertsSpec{1 << 18, 1024, 1};
  });
}

TEST_CASE("the root learns which worker left") {
  WorkerThreads workers(2, 1);
  ControlChannels channels({1, 1});
  channels.connect({"worker a", workers.addresses[0]}, {});
  channels.connect({"worker b", workers.addresses[1]}, {});
  workers.stop(1);
  CHECK_THROWS_AS(channels.members()[0].channel->receive(), net::LinkError);
  CHECK(channels.explain(net::LinkError("a symptom")).message == "worker b left: it is shutting down");
}
