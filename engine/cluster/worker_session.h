// A worker's time with one root, on a thread of its own. Ending it frees the share.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "engine/cluster/compute.h"
#include "engine/cluster/protocol.h"

namespace bramble {

class Rank;

class WorkerSession {
 public:
  WorkerSession(uint64_t id, net::Link control, Compute& compute);
  ~WorkerSession();

  uint64_t id() const { return id_; }
  const std::string& root() const { return root_; }
  // It has ended or is about to.
  bool over() const { return alarm_.stop_requested(); }

  // Hands over the link that an earlier rank has dialled.
  void add_link(size_t rank, net::Link link);

 private:
  void run(net::Link control);
  void serve(net::Channel& channel);
  std::vector<net::Link> await_links(const Assignment& assignment);
  void receive_share(Rank& rank, size_t index);

  uint64_t id_;
  std::string root_;
  Compute& compute_;
  std::stop_source alarm_;
  bool assigned_ = false;
  std::mutex mutex_;
  std::condition_variable_any link_added_;
  std::map<size_t, net::Link> links_;
  std::jthread thread_;
};

}  // namespace bramble
