#include "engine/cluster/membership/worker_finder.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <future>
#include <set>

#include "engine/cluster/membership/call.h"
#include "engine/cluster/membership/speed_probe.h"
#include "engine/cpu/sleep.h"
#include "net/connect.h"
#include "net/discovery.h"

namespace bramble {
namespace {

constexpr net::Milliseconds watch_interval{2000};
constexpr net::Milliseconds discovery_time{450};

std::string name_of(const net::Address& address) {
  return "worker " + net::to_string(address);
}

// task(0) to task(count - 1), all at once, as each may wait for seconds.
template <class Task>
void in_parallel(size_t count, const Task& task) {
  std::vector<std::future<void>> tasks;
  for (size_t i = 1; i < count; ++i) tasks.push_back(std::async(std::launch::async, task, i));
  if (count > 0) task(0);
  for (std::future<void>& running : tasks) running.get();
}

// Several addresses may lead to one worker, as a host's IPv4 and IPv6 ones do.
SearchResult sort_out(std::vector<FoundWorker> workers, const std::vector<net::Address>& entries) {
  SearchResult search;
  std::vector<std::set<uint64_t>> ids(entries.size());
  std::set<uint64_t> seen;
  for (FoundWorker& worker : workers) {
    if (worker.problem.empty() && worker.entry) ids[*worker.entry].insert(worker.id);
    if (!worker.problem.empty()) {
      search.unusable.push_back(std::move(worker));
    } else if (seen.insert(worker.id).second && search.usable.size() + 1 < max_ranks) {
      search.usable.push_back(std::move(worker));
    }
  }
  for (FoundWorker& worker : search.usable) {
    if (worker.entry && ids[*worker.entry].size() == 1) {
      worker.peer.name = name_of(entries[*worker.entry]);
    }
  }
  for (size_t entry = 0; entry < entries.size(); ++entry) {
    if (!ids[entry].empty()) continue;
    // A worker's refusal says more than the silence of its other addresses.
    search.missing.push_back(*std::ranges::max_element(search.unusable, {}, [&](const FoundWorker& worker) {
      return std::pair(worker.entry == entry, worker.is_refusal);
    }));
  }
  std::ranges::copy_if(search.unusable, std::back_inserter(search.others), [&](const FoundWorker& worker) {
    return !worker.entry ||
           (!ids[*worker.entry].empty() && (worker.is_refusal || worker.is_busy || worker.is_kept_out));
  });
  // A rank dials those after it, and other machines cannot dial a worker that the root knows by loopback.
  auto remote = search.usable.begin();
  for (auto worker = remote; worker != search.usable.end(); ++worker) {
    if (net::is_loopback(worker->peer.address.host)) std::rotate(remote++, worker, worker + 1);
  }
  return search;
}

}  // namespace

WorkerFinder::WorkerFinder(const GroupOptions& options, uint64_t root_id)
    : options_(options),
      root_id_(root_id),
      quarantine_(std::max(6 * options.worker_wait, net::Milliseconds(5000))),
      steadiness_(std::clamp(6 * options.worker_wait, net::Milliseconds(5000), net::Milliseconds(30'000))),
      last_addresses_(options.workers.size()) {
  if (options.is_elastic && (options.discover || !options.workers.empty())) {
    watcher_ = std::jthread([this](const std::stop_token& stop) { keep_watch(stop); });
  }
}

std::vector<FoundWorker> WorkerFinder::look_up(size_t entry) {
  const net::Address& listed = options_.workers[entry];
  std::vector<net::Address> addresses;
  try {
    addresses = net::resolve(listed, name_of(listed));
    const std::lock_guard lock(mutex_);
    last_addresses_[entry] = addresses;
  } catch (const net::LinkError& error) {
    const std::lock_guard lock(mutex_);
    addresses = last_addresses_[entry];
    if (addresses.empty()) {
      return {{.peer = {name_of(listed), listed}, .entry = entry, .problem = error.what()}};
    }
  }
  std::vector<FoundWorker> workers;
  workers.reserve(addresses.size());
  for (const net::Address& address : addresses) {
    const std::string name =
        addresses.size() == 1 ? name_of(listed) : fmt::format("{} of {}", name_of(address), listed.host);
    workers.push_back({{name, address}, entry});
  }
  return workers;
}

void WorkerFinder::probe(FoundWorker& worker) const {
  try {
    const Greeting greeting{.session = {root_id_}, .purpose = Greeting::Purpose::probe};
    const NodeInfo info = call_worker(worker.peer, options_.key, greeting, {}).info;
    worker.id = info.id;
    worker.health = info.health;
  } catch (const net::LinkError& error) {
    worker.problem = error.what();
    worker.is_refusal = dynamic_cast<const net::PeerRefused*>(&error) != nullptr;
    worker.is_busy = dynamic_cast<const WorkerBusy*>(&error) != nullptr;
  }
}

void WorkerFinder::keep_out(const std::vector<FoundWorker*>& probed) {
  std::map<uint64_t, net::Clock::duration> unsteady;  // by id, as a worker may have other addresses
  for (const FoundWorker* worker : probed) {
    const auto id = worker->problem.empty() ? std::optional(worker->id) : std::nullopt;
    if (const auto time = steadiness_.record_probe(worker->peer.address, id)) unsteady[worker->id] = *time;
  }
  for (FoundWorker* worker : probed) {
    if (!worker->problem.empty()) continue;
    if (unsteady.contains(worker->id)) {
      worker->problem =
          fmt::format("{} comes and goes; it may join once it has been up for {} seconds", worker->peer.name,
                      std::chrono::ceil<std::chrono::seconds>(unsteady.at(worker->id)).count());
    } else if (spares_.contains(worker->id)) {
      worker->problem =
          worker->peer.name + " only slowed the others; it is a spare until it is faster or is needed";
      worker->is_spare = true;
    }
    worker->is_kept_out = !worker->problem.empty();
  }
}

void WorkerFinder::try_spares(const SearchResult& search) {
  for (const FoundWorker& worker : search.unusable) {
    const std::optional<WeightType> type = worker.is_spare ? spares_.begin_trial(worker.id) : std::nullopt;
    try {
      if (type) spares_.record_trial(measure_spare(worker.peer, options_.key, root_id_, *type));
    } catch (const net::LinkError& error) {
      spdlog::debug("{}", error.what());
    }
  }
}

SearchResult WorkerFinder::look(const std::vector<FoundWorker>& members) {
  const size_t entries = options_.workers.size();
  std::vector<std::vector<FoundWorker>> found(entries + (options_.discover ? 1 : 0));
  in_parallel(found.size(), [&](size_t i) {
    if (i < entries) {
      found[i] = look_up(i);
      return;
    }
    for (const net::Address& address : net::discover(options_.key, discovery_time)) {
      found[i].push_back({{name_of(address), address}});
    }
  });

  const std::map<net::Address, std::string> left_out = quarantine_.left_out();
  std::vector<FoundWorker> workers;
  for (const std::vector<FoundWorker>& some : found) workers.insert(workers.end(), some.begin(), some.end());
  std::vector<FoundWorker*> strangers;
  for (FoundWorker& worker : workers) {
    const net::Address& address = worker.peer.address;
    const auto member =
        std::ranges::find(members, address, [](const FoundWorker& one) { return one.peer.address; });
    if (member != members.end()) {
      worker.id = member->id;
    } else if (left_out.contains(address)) {
      worker.problem = fmt::format("{} is left out for now: {}", worker.peer.name, left_out.at(address));
      worker.is_kept_out = true;
    } else if (worker.problem.empty()) {
      strangers.push_back(&worker);
    }
  }
  in_parallel(strangers.size(), [&](size_t i) { probe(*strangers[i]); });
  keep_out(strangers);
  return sort_out(std::move(workers), options_.workers);
}

void WorkerFinder::watch(std::vector<FoundWorker> members) {
  const std::lock_guard lock(mutex_);
  members_ = std::move(members);
}

void WorkerFinder::rest() {
  const std::lock_guard lock(mutex_);
  members_.reset();
  ++watch_number_;
  news_ = {};
}

SearchResult WorkerFinder::news() const {
  const std::lock_guard lock(mutex_);
  return news_;
}

void WorkerFinder::keep_watch(const std::stop_token& stop) {
  while (true) {
    sleep_unless_stopped(watch_interval, stop);
    if (stop.stop_requested()) return;
    std::unique_lock lock(mutex_);
    if (!members_) continue;
    const std::vector<FoundWorker> members = *members_;
    const size_t number = watch_number_;
    lock.unlock();
    SearchResult search;
    try {
      search = look(members);
      try_spares(search);
    } catch (const std::system_error& error) {
      spdlog::warn("cannot look for workers: {}", error.what());
    }
    std::erase_if(search.usable, [&](const FoundWorker& worker) {
      return members.size() + 1 == max_ranks ||
             std::ranges::find(members, worker.id, &FoundWorker::id) != members.end();
    });
    lock.lock();
    if (number != watch_number_) continue;
    for (const FoundWorker& worker : search.others) {
      if (std::ranges::count(news_.others, worker.problem, &FoundWorker::problem) == 0) {
        spdlog::warn("{}", worker.problem);
      }
    }
    news_ = std::move(search);
  }
}

}  // namespace bramble
