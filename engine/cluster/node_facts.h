#pragma once

#include <cstdint>
#include <string>

#include "engine/cpu/health.h"
#include "engine/model/node_speed.h"
#include "net/link_speed.h"

namespace bramble {

struct GpuInfo {
  std::string name;  // empty on a node that uses none
  uint64_t index = 0;
  uint64_t memory = 0;  // that it may use in all
  bool shares_host_memory = false;
};

// What a node says of itself when called.
struct NodeInfo {
  uint64_t id = 0;  // random, for as long as its process runs
  std::string kernels;
  uint64_t threads = 0;
  std::string machine;  // ranks on one machine share its memory
  uint64_t available_memory = 0;
  uint64_t held_memory = 0;  // weights and state of an earlier session, which it would keep or free
  MachineHealth health;
  GpuInfo gpu;

  bool has_gpu() const { return !gpu.name.empty(); }
};

// All that planning knows of a node.
struct NodeFacts {
  std::string name;  // "the root" or "worker HOST:PORT"
  NodeInfo info;
  NodeSpeed speed;           // zeros unless measured
  net::LinkSpeed link;       // likewise
  uint64_t draft_bytes = 0;  // of its available memory, which a draft model will take
  double pace = 1;           // of its measured speed, the part seen in real work; `speed` includes it
  bool only_leads = false;   // a root that is to take no share, so that no exchange waits for it

  void set_pace(double new_pace) {
    for (double* rate : {&speed.decode, &speed.cached_decode, &speed.prefill, &speed.attention,
                         &speed.gpu_decode, &speed.gpu_prefill, &speed.gpu_attention}) {
      *rate *= new_pace / pace;
    }
    pace = new_pace;
  }
};

}  // namespace bramble
