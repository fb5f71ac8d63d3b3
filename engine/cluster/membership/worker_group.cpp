#include "engine/cluster/membership/worker_group.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "engine/cluster/planning/memory_budget.h"
#include "engine/cpu/sleep.h"

namespace bramble {
namespace {

constexpr net::Milliseconds retry_interval{250};
constexpr size_t most_faults = 3;

const FoundWorker* find(const std::vector<FoundWorker>& workers, const net::Address& address) {
  const auto found =
      std::ranges::find(workers, address, [](const FoundWorker& one) { return one.peer.address; });
  return found == workers.end() ? nullptr : &*found;
}

bool has(const std::vector<FoundWorker>& workers, const FoundWorker& worker) {
  return find(workers, worker.peer.address) != nullptr ||
         std::ranges::find(workers, worker.id, &FoundWorker::id) != workers.end();
}

AbsentWorker as_absent(const FoundWorker& worker) {
  return {worker.peer.name, worker.problem, worker.is_spare, worker.health.throttled,
          worker.health.under_voltage};
}

std::string problems_of(const std::vector<AbsentWorker>& workers) {
  std::string text;
  for (const AbsentWorker& worker : workers) text += (text.empty() ? "" : "; ") + worker.problem;
  return text;
}

}  // namespace

WorkerGroup::WorkerGroup(GroupOptions options)
    : options_(std::move(options)),
      compute_(options_.threads, options_.kernels, options_.gpu),
      finder_(options_, compute_.id) {}

WorkerGroup::WorkerGroup(const WorkerGroup* host)
    : compute_(&host->compute_), finder_(options_, compute_.id) {}

// The listed and discovered workers, and the last session's, that cannot be had.
std::vector<AbsentWorker> WorkerGroup::absent_from(const SearchResult& search,
                                                   const std::set<uint64_t>& departed) const {
  std::vector<AbsentWorker> absent;
  for (const auto* workers : {&search.missing, &search.others}) {
    for (const FoundWorker& worker : *workers) absent.push_back(as_absent(worker));
  }
  for (const FoundWorker& member : members_) {
    if (has(search.usable, member) || has(search.missing, member) || has(search.others, member)) continue;
    const FoundWorker* seen = find(search.unusable, member.peer.address);
    if (seen == nullptr && departed.contains(member.id)) continue;
    absent.push_back({member.peer.name, seen != nullptr ? seen->problem : member.peer.name + " is gone"});
  }
  return absent;
}

// Waiting is cheap beside a new plan, for which every node loads its slice again.
bool WorkerGroup::should_wait(const SearchResult& search, net::Clock::time_point since) const {
  if (!was_up_ && !options_.is_elastic) return !search.missing.empty();
  if (net::Clock::now() - since >= options_.worker_wait) return false;
  if (!was_up_) return !search.missing.empty();
  return !std::ranges::all_of(members_, [&](const FoundWorker& member) {
    const FoundWorker* seen = find(search.unusable, member.peer.address);
    return has(search.usable, member) || (seen != nullptr && seen->is_kept_out);
  });
}

void WorkerGroup::publish(const std::vector<AbsentWorker>& absent) {
  const std::lock_guard lock(mutex_);
  absent_ = absent;
}

std::vector<AbsentWorker> WorkerGroup::absent() const {
  std::unique_lock lock(mutex_);
  std::vector<AbsentWorker> absent = absent_;
  lock.unlock();
  const SearchResult news = finder_.news();
  for (const auto* workers : {&news.missing, &news.others, &news.usable}) {
    for (const FoundWorker& worker : *workers) {
      std::erase_if(absent, [&](const AbsentWorker& old) { return old.name == worker.peer.name; });
      absent.push_back(as_absent(worker));
    }
  }
  return absent;
}

std::vector<NodeFacts> WorkerGroup::describe_nodes(std::optional<WeightType> measured_type) {
  return probe_.facts(*channels_, compute_, measured_type);
}

void WorkerGroup::remember_speeds(std::span<const NodeFacts> nodes) {
  for (const NodeFacts& node : nodes) probe_.remember(node);
}

std::optional<std::string> WorkerGroup::pending_change() {
  if (const ControlChannels::Member* leaver = channels_->find_leaver()) {
    return leaver->peer.name + " is leaving";
  }
  const SearchResult news = finder_.news();
  if (!news.usable.empty()) return news.usable[0].peer.name + " is joining";
  return std::nullopt;
}

// They close before the user's mesh does, so that workers learn that the root left, and not a peer.
void WorkerGroup::close_channels() {
  channels_.reset();
  release_ = nullptr;
  if (on_end_) std::exchange(on_end_, nullptr)();
}

void WorkerGroup::end_session() {
  if (channels_) {
    for (const ControlChannels::Member& member : channels_->members()) {
      if (!channels_->leavers().contains(member.info.id)) continue;
      departed_.insert(member.info.id);
      if (options_.is_elastic) finder_.steadiness().record_loss(member.peer.address);
    }
  }
  close_channels();
}

void WorkerGroup::fail_session(const net::LinkError& symptom) {
  const Blame blame = close_after(symptom);
  throw ModelUnavailable(blame.message, !blame.ranks.empty());
}

Blame WorkerGroup::close_after(const net::LinkError& symptom) {
  const net::Pulse::Wait asking(compute_.pool.pulse());
  Blame blame = channels_->explain(symptom);
  std::vector<std::pair<net::Address, net::Address>> pairs;
  pairs.reserve(blame.ranks.size());
  for (const auto& [caller, callee] : blame.ranks) {
    pairs.emplace_back(channels_->address_of(caller), channels_->address_of(callee));
  }
  end_session();
  for (const auto& [caller, callee] : pairs) count_fault(blame, caller, callee);
  return blame;
}

void WorkerGroup::count_fault(const Blame& blame, const net::Address& caller, const net::Address& callee) {
  const bool has_gone = blame.kind > Testimony::Kind::cannot_reach;
  if (has_gone && was_up_ && options_.is_elastic) finder_.steadiness().record_loss(callee);
  // Each try on a bad path stalls the cluster for seconds. At the start it stalls nothing.
  size_t allowed = blame.kind != Testimony::Kind::cannot_reach ? most_faults : was_up_ ? 1 : 2;
  if (!has_gone && finder_.quarantine().knows(callee)) allowed = 1;
  if (++faults_[callee] < allowed) return;
  if (!was_up_ && !options_.is_elastic) throw std::runtime_error(blame.message);
  if (allowed > 1) spdlog::warn("{}", blame.message);
  faults_.erase(callee);
  finder_.quarantine().add(caller, callee, blame.message);
}

void WorkerGroup::clear_faults() {
  faults_.clear();
  was_quarantine_lifted_ = false;
}

bool WorkerGroup::let_all_in() {
  if (finder_.spares().recall_all() || finder_.steadiness().waive()) return true;
  if (was_quarantine_lifted_) return false;
  return was_quarantine_lifted_ = finder_.quarantine().lift();
}

// A name may come to stand for more workers, as when a service's containers start one by one.
bool WorkerGroup::may_grow() const {
  const auto is_name = [](const net::Address& worker) { return !net::is_numeric(worker.host); };
  return options_.is_elastic && (options_.discover || std::ranges::any_of(options_.workers, is_name));
}

// A worker with too little memory must not stop a cluster that worked without it.
bool WorkerGroup::leave_out_newcomers(const SearchResult& search, const std::string& reason) {
  const auto is_present = [&](const FoundWorker& member) { return has(search.usable, member); };
  if (search.usable.size() == members_.size() || !std::ranges::all_of(members_, is_present)) {
    return false;
  }
  for (const FoundWorker& worker : search.usable) {
    if (!has(members_, worker)) finder_.quarantine().add(worker.peer.address, worker.peer.address, reason);
  }
  return true;
}

void WorkerGroup::announce_start(const SearchResult& search) {
  std::vector<AbsentWorker> missed = absent_from(search, departed_);
  if (!missed.empty()) spdlog::warn("going on without some workers: {}", problems_of(missed));
  for (const FoundWorker& worker : search.usable) {
    if (was_up_ && !has(members_, worker)) missed.push_back(as_absent(worker));
  }
  publish(missed);
}

void WorkerGroup::start_use(const SearchResult& search, const Use& use) {
  use.start(search);
  release_ = use.release;
  search_ = search;
}

// Whatever goes wrong here, a new session will meet it again and deal with it.
bool WorkerGroup::take_over(const std::stop_token& stop, const Use& use) try {
  if (!release_ || channels_->alarm().stop_requested() || pending_change()) return false;
  const std::stop_callback on_stop(stop, [alarm = channels_->alarm()]() mutable { alarm.request_stop(); });
  {
    const net::Pulse::Wait asking(compute_.pool.pulse());
    std::exchange(release_, nullptr)();
    channels_->renew_infos();
  }
  std::exchange(on_end_, use.on_end)();
  start_use(SearchResult(search_), use);
  return true;
} catch (const net::LinkError& error) {
  if (!stop.stop_requested()) spdlog::warn("{}", close_after(error).message);
  return false;
} catch (const DoesNotFit&) {
  return false;
} catch (const gpu::DeviceError& error) {
  spdlog::warn("{}", compute_.explain(error));
  return false;
} catch (...) {
  close_channels();
  throw;
}

void WorkerGroup::try_session(const SearchResult& search, const std::stop_token& stop, const Use& use) {
  channels_ = std::make_unique<ControlChannels>(SessionId{compute_.id, ++sessions_});
  on_end_ = use.on_end;
  const std::stop_callback on_stop(stop, [alarm = channels_->alarm()]() mutable { alarm.request_stop(); });
  for (const FoundWorker& worker : search.usable) {
    const net::Pulse::Wait calling(compute_.pool.pulse());
    channels_->connect(worker.peer, options_.key);
  }
  start_use(search, use);
  was_up_ = true;
  waiting_since_.reset();
  members_ = search.usable;
  departed_.clear();
  finder_.watch(members_);
  const std::lock_guard lock(mutex_);
  std::erase_if(absent_,
                [](const AbsentWorker& worker) { return worker.problem.empty(); });  // they have joined
}

bool WorkerGroup::start_session(const std::stop_token& stop, const Use& use) {
  if (take_over(stop, use)) return true;
  end_session();
  finder_.rest();
  bool was_stuck = false;
  net::Clock::time_point& start =
      waiting_since_ ? *waiting_since_ : waiting_since_.emplace(net::Clock::now());
  for (; !stop.stop_requested(); sleep_unless_stopped(retry_interval, stop)) {
    compute_.weights.release_unusable();
    const SearchResult search = [&] {
      const net::Pulse::Wait looking(compute_.pool.pulse());
      compute_.pool.pulse().stir();
      return finder_.look();
    }();
    const std::vector<AbsentWorker> absent = absent_from(search, {});
    const auto wait = [&](const Progress& progress) {
      publish(absent);
      use.on_wait(progress);
    };
    for (const FoundWorker& worker : search.missing) {
      if (worker.is_refusal && !was_up_) throw std::runtime_error(worker.problem);
    }
    if (should_wait(search, start)) {
      wait({"waiting for the workers: " + problems_of(absent)});
      continue;
    }

    try {
      try_session(search, stop, use);
      return true;
    } catch (const net::LinkError& error) {
      if (stop.stop_requested()) break;
      start = net::Clock::now();
      wait({"waiting for the workers: " + close_after(error).message});
    } catch (const gpu::DeviceError& error) {
      close_channels();
      // A GPU that fails at once is a mistake to report. Otherwise the next plan does with what is left of
      // it.
      if (!was_up_ && !compute_.has_gpu()) throw;
      spdlog::warn("{}", compute_.explain(error));
    } catch (const DoesNotFit& error) {
      close_channels();
      if (!use.has_run && absent.empty() && !may_grow()) throw;
      if (use.has_run && leave_out_newcomers(search, error.what())) continue;
      if (let_all_in()) continue;
      finder_.quarantine().shorten();
      // The amounts change from one try to the next, and would flood the log.
      if (!std::exchange(was_stuck, true)) spdlog::warn("{}", error.what());
      const std::string awaited =
          absent.empty() ? "more workers or memory" : "the workers: " + problems_of(absent);
      wait({fmt::format("the nodes at hand cannot hold the model; waiting for {}", awaited), true,
            error.what()});
    } catch (...) {
      close_channels();
      throw;
    }
  }
  close_channels();
  return false;
}

}  // namespace bramble
