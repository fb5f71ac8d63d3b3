// What a root and its workers say to each other, in order:
//
//   control channel   root: Greeting; worker: Verdict, NodeInfo; root: Assignment
//   mesh links        each rank dials those after it with a Greeting; the root sends each worker its pieces
//   mesh links        the root broadcasts orders (see Rank): first for a report, then a step for every batch
//
// The session ends when either side closes the channel or its heartbeats stop.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/cluster/wire.h"
#include "engine/kernels/kernel_set.h"
#include "engine/model/config.h"
#include "net/address.h"

namespace bramble {

// Raise it with any change to the messages, the plan, the order of pieces or the exchanges.
constexpr uint32_t protocol_version = 1;
constexpr size_t max_ranks = 256;

// Greeting and Verdict keep their form in every version, so that a mismatch is refused in words.
struct Greeting {
  static constexpr uint64_t expected_magic = 0x00454C424D415242;  // "BRAMBLE"
  enum class Purpose : uint32_t { control, mesh };

  uint64_t magic = expected_magic;
  uint32_t protocol = protocol_version;
  uint32_t numerics = numerics_version;
  uint64_t session = 0;
  Purpose purpose = Purpose::control;
  uint32_t rank = 0;  // of the caller
};

struct Verdict {
  enum class Kind : uint32_t { accepted, busy, refused };

  Kind kind = Kind::accepted;
  std::string reason;
};

// Follows a verdict of acceptance.
struct NodeInfo {
  std::string kernels;
  uint64_t available_memory = 0;
  std::string machine;
};

struct Peer {
  std::string name;      // "worker HOST:PORT", as the user wrote it
  net::Address address;  // as the root reached it
};

struct Assignment {
  ModelConfig config;
  size_t rank = 0;
  std::vector<Peer> peers;  // per rank
};

namespace wire {

template <class Archive>
void fields(Archive& archive, Greeting& value) {
  archive(value.magic, value.protocol, value.numerics, value.session, value.purpose, value.rank);
}

template <class Archive>
void fields(Archive& archive, Verdict& value) {
  archive(value.kind, value.reason);
}

template <class Archive>
void fields(Archive& archive, NodeInfo& value) {
  archive(value.kernels, value.available_memory, value.machine);
}

template <class Archive>
void fields(Archive& archive, Peer& value) {
  archive(value.name, value.address.host, value.address.port);
}

template <class Archive>
void fields(Archive& archive, Hyperparameters& value) {
  archive(value.width, value.ffn_width, value.layers, value.heads, value.kv_heads, value.head_size,
          value.vocab_size, value.trained_context, value.experts, value.experts_used,
          value.normalize_expert_weights, value.qkv_bias, value.qk_norm, value.norm_epsilon, value.rope_pairs,
          value.rope_frequencies, value.rope_magnitude);
}

template <class Archive>
void fields(Archive& archive, Assignment& value) {
  ModelConfig& config = value.config;
  archive(config.hyper, config.types, config.context, config.batch_size, value.rank, value.peers);
}

}  // namespace wire
}  // namespace bramble
