// What a root and its workers say to each other, in order:
//
//   a probe           root: Greeting; worker: Verdict, NodeInfo. It leaves the worker free.
//   control channel   the same; then root: Instructions, the last one to take an Assignment; worker: Notices
//   mesh links        each rank dials those after it with a Greeting; weights follow (loading/transfer.h)
//   mesh links        the root sends orders (order.h): a step for every batch, now and then a report
//
// After the order to release, each worker sends its NodeInfo again, and Instructions for another model
// follow. The session ends when either side closes the channel or its heartbeats stop.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/cluster/loading/model_id.h"
#include "engine/cluster/node_facts.h"
#include "engine/cluster/wire.h"
#include "engine/kernels/kernel_set.h"
#include "engine/model/config.h"
#include "engine/model/plan.h"
#include "net/address.h"
#include "net/mesh.h"

namespace bramble {

// Raise it with any change to the messages, the plan, the order of pieces or the exchanges.
constexpr uint32_t protocol_version = 9;
constexpr size_t max_ranks = 256;

struct SessionId {
  uint64_t root = 0;    // its NodeInfo::id
  uint64_t number = 0;  // rises with each of that root's sessions

  bool operator==(const SessionId&) const = default;
};

// Greeting and Verdict keep their form in every version, so that a mismatch is refused in words.
struct Greeting {
  static constexpr uint64_t expected_magic = 0x00454C424D415242;  // "BRAMBLE"
  enum class Purpose : uint32_t { control, mesh, probe };

  uint64_t magic = expected_magic;
  uint32_t protocol = protocol_version;
  uint32_t numerics = numerics_version;
  SessionId session;
  Purpose purpose = Purpose::control;
  uint32_t rank = 0;  // of the caller
};

struct Verdict {
  enum class Kind : uint32_t { accepted, busy, refused, stuck };

  Kind kind = Kind::accepted;
  std::string reason;
};

struct Instruction {
  enum class Kind : uint32_t {
    echo,           // any message follows, and is answered with an empty one
    measure_speed,  // answered with a NodeSpeed
    take_assignment,
  };

  Kind kind = Kind::echo;
  WeightType type = WeightType::q4_0;  // to measure with
};

struct Notice {
  enum class Kind : uint32_t { leaving, cannot_reach, lost_peer };

  Kind kind = Kind::leaving;
  std::vector<size_t> ranks;  // that it lost or cannot reach; none if the root ended the session
};

struct Peer {
  std::string name;      // "worker HOST:PORT", as the user wrote it
  net::Address address;  // as the root reached it
};

struct Assignment {
  ModelConfig config;
  size_t rank = 0;
  std::vector<Peer> peers;  // per rank
  Plan plan;
  ModelId model;
  net::Emulation emulation;
  size_t slot = 0;         // of the model; see HeldWeights
  uint64_t idle_room = 0;  // bytes that this rank may keep of other models
};

// For a worker. Throws std::invalid_argument.
void validate(const Assignment& assignment);

namespace wire {

template <class Archive>
void fields(Archive& archive, Greeting& value) {
  archive(value.magic, value.protocol, value.numerics, value.session.root, value.session.number,
          value.purpose, value.rank);
}

template <class Archive>
void fields(Archive& archive, Verdict& value) {
  archive(value.kind, value.reason);
}

template <class Archive>
void fields(Archive& archive, NodeInfo& value) {
  MachineHealth& health = value.health;
  archive(value.id, value.kernels, value.threads, value.machine, value.available_memory, value.held_memory,
          health.swapped_bytes, health.power_saving_governor, health.under_voltage, health.throttled,
          health.energy_saving_link, value.gpu.name, value.gpu.index, value.gpu.memory,
          value.gpu.shares_host_memory);
}

template <class Archive>
void fields(Archive& archive, Instruction& value) {
  archive(value.kind, value.type);
}

template <class Archive>
void fields(Archive& archive, NodeSpeed& value) {
  archive(value.decode, value.cached_decode, value.prefill, value.attention, value.cache_bytes,
          value.gpu_decode, value.gpu_prefill, value.gpu_attention);
}

template <class Archive>
void fields(Archive& archive, Notice& value) {
  archive(value.kind, value.ranks);
}

template <class Archive>
void fields(Archive& archive, Peer& value) {
  archive(value.name, value.address.host, value.address.port);
}

template <class Archive>
void fields(Archive& archive, Assignment& value) {
  ModelConfig& config = value.config;
  archive(config.spec, config.types, config.context, config.batch_size, config.spare_positions, value.rank,
          value.peers, value.plan.shares, value.plan.stages, value.plan.gpu_layers, value.model.high,
          value.model.low, value.model.worth_caching, value.emulation.link.bytes_per_second,
          value.emulation.link.delay_seconds, value.emulation.has_own_clocks, value.slot, value.idle_room);
}

}  // namespace wire
}  // namespace bramble
