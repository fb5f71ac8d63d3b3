// The root and its workers, whatever model they run: whom to wait for, whom to leave out, and who is at
// fault.
#pragma once

#include <functional>
#include <memory>
#include <set>

#include "engine/cluster/membership/speed_probe.h"
#include "engine/cluster/membership/worker_finder.h"
#include "engine/model/evaluator.h"

namespace bramble {

// It has at most one session, which is one set of connected workers. Used from one thread at a time.
class WorkerGroup {
 public:
  // What a session is started for.
  struct Use {
    // Throws net::LinkError for a fault of a worker, or DoesNotFit.
    std::function<void(const SearchResult&)> start;
    // Tells the workers to let go of the model, so that another use can take the session over. May be empty.
    std::function<void()> release;
    // Called once the session is no longer this use's, whatever the reason, and also if `start` failed.
    std::function<void()> on_end;
    std::function<void(const Progress&)> on_wait;
    bool has_run = false;  // on this group, so too little memory is worth waiting out
  };

  // Opens no connection.
  explicit WorkerGroup(GroupOptions options);
  // The root alone, for a second model that takes turns on the host's threads: two pools would spin against
  // each other.
  explicit WorkerGroup(const WorkerGroup* host);

  // Takes over the session that there is, or starts new ones until `use.start` has succeeded with one.
  // Returns false if stopped. Throws std::runtime_error for what waiting cannot mend.
  bool start_session(const std::stop_token& stop, const Use& use);
  void end_session();
  // Ends the session after a fault, of which `symptom` may only be a consequence, and throws the cause as
  // ModelUnavailable.
  [[noreturn]] void fail_session(const net::LinkError& symptom);

  // These four need a session.
  ControlChannels& channels() { return *channels_; }
  // In rank order. With a type, it includes the speeds at that type. Throws net::LinkError.
  std::vector<NodeFacts> describe_nodes(std::optional<WeightType> measured_type);
  // For Use::start, once it knows that these workers will do: says who is missing.
  void announce_start(const SearchResult& search);
  // Why a new session should start, as a worker wants to join or leave.
  std::optional<std::string> pending_change();

  // For later sessions: what real work has shown of these nodes' speeds.
  void remember_speeds(std::span<const NodeFacts> nodes);
  Spares& spares() { return finder_.spares(); }

  // For when the others cannot hold the model or a request: a slow or doubtful worker is better than none.
  // Returns whether there are any such.
  bool let_all_in();

  // Faults count against a worker until the cluster's work advances.
  void clear_faults();

  // Any thread may ask.
  std::vector<AbsentWorker> absent() const;
  const GroupOptions& options() const { return options_; }
  Compute& compute() { return compute_; }

 private:
  std::vector<AbsentWorker> absent_from(const SearchResult& search, const std::set<uint64_t>& departed) const;
  void publish(const std::vector<AbsentWorker>& absent);
  bool should_wait(const SearchResult& search, net::Clock::time_point since) const;
  bool take_over(const std::stop_token& stop, const Use& use);
  void start_use(const SearchResult& search, const Use& use);
  void try_session(const SearchResult& search, const std::stop_token& stop, const Use& use);
  void close_channels();
  Blame close_after(const net::LinkError& symptom);
  void count_fault(const Blame& blame, const net::Address& caller, const net::Address& callee);
  bool may_grow() const;
  bool leave_out_newcomers(const SearchResult& search, const std::string& reason);

  const GroupOptions options_;
  Compute compute_;
  SpeedProbe probe_;
  uint64_t sessions_ = 0;
  std::unique_ptr<ControlChannels> channels_;  // of the session
  std::function<void()> release_;
  std::function<void()> on_end_;
  SearchResult search_;  // that the session was started with
  bool was_up_ = false;
  std::optional<net::Clock::time_point> waiting_since_;  // until a session comes up, over any number of tries
  std::vector<FoundWorker> members_;                     // of the latest session that came up
  // Workers that asked to leave. A new session does not report them absent, unless their address is still
  // listed or discovered.
  std::set<uint64_t> departed_;
  std::map<net::Address, size_t> faults_;
  bool was_quarantine_lifted_ = false;  // since the faults were cleared
  mutable std::mutex mutex_;
  std::vector<AbsentWorker> absent_;  // at the latest start; guarded by the mutex
  WorkerFinder finder_;
};

}  // namespace bramble
