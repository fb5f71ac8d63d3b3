// A worker's time with one root, on a thread of its own.
#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "engine/cluster/compute.h"
#include "engine/cluster/protocol.h"
#include "engine/cluster/worker.h"

namespace bramble {

class Rank;

class WorkerSession {
 public:
  WorkerSession(SessionId id, net::Link control, Compute& compute, const WorkerOptions& options);
  ~WorkerSession();

  SessionId id() const { return id_; }
  const std::string& root() const { return root_; }
  bool has_assignment() const { return assigned_; }
  // It has ended or is about to.
  bool over() const { return alarm_.stop_requested(); }

  // Its thread is done, which on a slow disk can be long after it is over.
  bool finished() const { return finished_; }

  // Hands over the link that an earlier rank has dialled.
  void add_link(size_t rank, net::Link link);
  // Tells the root, if it still listens.
  void notify(const Notice& notice);
  // Ends it without waiting for its thread. With a reason, tells the root that.
  void end(std::string_view reason = {});

 private:
  void run();
  Assignment await_assignment();
  void check(const Assignment& assignment) const;
  std::vector<net::Link> link_up(const Assignment& assignment);
  void serve(const Assignment& assignment);
  void load(Rank& rank, const Assignment& assignment);
  Notice notice_of(const net::LinkError& error) const;

  SessionId id_;
  std::string root_;
  Compute& compute_;
  const WorkerOptions& options_;
  std::stop_source alarm_;
  net::Channel channel_;
  std::atomic<bool> assigned_ = false;
  std::atomic<bool> finished_ = false;
  std::mutex mutex_;
  std::condition_variable_any link_added_;
  std::map<size_t, net::Link> links_;
  std::vector<size_t> unreachable_ranks_;  // when the mesh failed
  std::jthread thread_;
};

}  // namespace bramble
