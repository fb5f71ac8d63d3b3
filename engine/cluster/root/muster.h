// Decides which workers a session gets, and with what shares: whom to wait for, and whom to leave out.
#pragma once

#include <functional>
#include <memory>
#include <set>

#include "engine/cluster/root/scout.h"
#include "engine/cluster/root/session.h"
#include "engine/cluster/root/survey.h"

namespace bramble {

class Muster {
 public:
  // Puts a session to its use, or throws as RootSession::load does.
  using Use = std::function<void(RootSession&, Placement)>;
  using Report = std::function<void(const Progress&, const std::vector<AbsentWorker>&)>;

  // All three must outlive it.
  Muster(const ModelConfig& config, const RootOptions& options, Compute& compute);

  // Tries until `use` has succeeded. Null if stopped. Throws as Root::bring_up does.
  std::unique_ptr<RootSession> gather(const std::stop_token& stop, const Report& report, const Use& use,
                                      bool needs_speeds);

  // Faults count against a worker until the cluster has served a request. Returns the fault's message.
  std::string handle_fault(const Roster::Fault& fault);
  void forgive_faults() { faults_.clear(); }
  // Those that asked to leave are not missed, once the rest can do without them and no name leads to them.
  void excuse(const std::set<uint64_t>& worker_ids) { leavers_.insert(worker_ids.begin(), worker_ids.end()); }

  // What has been seen since the latest session came up. Any thread may ask.
  Census news() const { return scout_.news(); }

 private:
  std::vector<AbsentWorker> absent_from(const Census& census, const std::set<uint64_t>& excused) const;
  bool should_wait(const Census& census, net::Clock::time_point since) const;
  Placement place(RootSession& session, const Census& census, bool needs_speeds);
  bool may_grow() const;
  bool leave_out_newcomers(const Census& census, const std::string& reason);

  const ModelConfig& config_;
  const RootOptions& options_;
  Compute& compute_;
  Survey survey_;
  uint64_t sessions_ = 0;
  bool was_up_ = false;
  size_t largest_context_ = 0;
  std::vector<Sighting> members_;  // of the latest session that came up
  std::set<uint64_t> leavers_;
  std::map<net::Address, size_t> faults_;
  Scout scout_;
};

}  // namespace bramble
