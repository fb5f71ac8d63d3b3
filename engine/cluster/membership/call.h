// How a root opens any conversation with a worker.
#pragma once

#include <memory>

#include "engine/cluster/protocol.h"
#include "net/cluster_key.h"

namespace bramble {

class WorkerBusy : public net::LinkError {
 public:
  using LinkError::LinkError;
};

struct Answer {
  std::unique_ptr<net::Channel> channel;
  NodeInfo info;
};

// Throws net::LinkError if the worker is not there or is stuck, WorkerBusy, or net::PeerRefused if it never
// will do.
Answer call_worker(const Peer& worker, const net::ClusterKey& key, const Greeting& greeting,
                   std::stop_source alarm);

// The next message, which is due at once. Throws net::LinkError.
net::Message receive_reply(net::Channel& channel, net::Milliseconds timeout);

}  // namespace bramble
