#include "engine/cluster/root/scout.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <future>

#include "engine/cluster/root/call.h"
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
Census sort_out(std::vector<Sighting> sightings, const std::vector<net::Address>& entries) {
  Census census;
  std::vector<std::set<uint64_t>> workers(entries.size());
  std::set<uint64_t> seen;
  for (Sighting& sighting : sightings) {
    if (sighting.problem.empty() && sighting.entry) workers[*sighting.entry].insert(sighting.id);
    if (!sighting.problem.empty()) {
      census.unusable.push_back(std::move(sighting));
    } else if (seen.insert(sighting.id).second && census.usable.size() + 1 < max_ranks) {
      census.usable.push_back(std::move(sighting));
    }
  }
  for (Sighting& worker : census.usable) {
    if (worker.entry && workers[*worker.entry].size() == 1) {
      worker.peer.name = name_of(entries[*worker.entry]);
    }
  }
  for (size_t entry = 0; entry < entries.size(); ++entry) {
    if (!workers[entry].empty()) continue;
    // A worker's refusal says more than the silence of its other addresses.
    census.missing.push_back(*std::ranges::max_element(census.unusable, {}, [&](const Sighting& sighting) {
      return std::pair(sighting.entry == entry, sighting.is_refusal);
    }));
  }
  std::ranges::copy_if(census.unusable, std::back_inserter(census.others), [&](const Sighting& sighting) {
    return !sighting.entry ||
           (!workers[*sighting.entry].empty() && (sighting.is_refusal || sighting.is_busy));
  });
  // A rank dials those after it, and other machines cannot dial a worker that the root knows by loopback.
  auto remote = census.usable.begin();
  for (auto worker = remote; worker != census.usable.end(); ++worker) {
    if (net::is_loopback(worker->peer.address.host)) std::rotate(remote++, worker, worker + 1);
  }
  return census;
}

}  // namespace

Scout::Scout(const RootOptions& options, uint64_t root_id)
    : options_(options),
      root_id_(root_id),
      quarantine_(std::max(6 * options.worker_wait, net::Milliseconds(5000))),
      last_addresses_(options.workers.size()) {
  if (options.is_elastic && (options.discover || !options.workers.empty())) {
    watcher_ = std::jthread([this](const std::stop_token& stop) { keep_watch(stop); });
  }
}

std::vector<Sighting> Scout::look_up(size_t entry) {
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
  std::vector<Sighting> sightings;
  sightings.reserve(addresses.size());
  for (const net::Address& address : addresses) {
    const std::string name =
        addresses.size() == 1 ? name_of(listed) : fmt::format("{} of {}", name_of(address), listed.host);
    sightings.push_back({{name, address}, entry});
  }
  return sightings;
}

void Scout::probe(Sighting& sighting) const {
  try {
    const Greeting greeting{.session = {root_id_}, .purpose = Greeting::Purpose::probe};
    sighting.id = call_worker(sighting.peer, options_.key, greeting, {}).info.id;
  } catch (const net::LinkError& error) {
    sighting.problem = error.what();
    sighting.is_refusal = dynamic_cast<const net::PeerRefused*>(&error) != nullptr;
    sighting.is_busy = dynamic_cast<const WorkerBusy*>(&error) != nullptr;
  }
}

Census Scout::look(const std::vector<Sighting>& members) {
  const size_t entries = options_.workers.size();
  std::vector<std::vector<Sighting>> found(entries + (options_.discover ? 1 : 0));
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
  std::vector<Sighting> sightings;
  for (const std::vector<Sighting>& some : found) sightings.insert(sightings.end(), some.begin(), some.end());
  std::vector<Sighting*> strangers;
  for (Sighting& sighting : sightings) {
    const net::Address& address = sighting.peer.address;
    const auto member =
        std::ranges::find(members, address, [](const Sighting& one) { return one.peer.address; });
    if (member != members.end()) {
      sighting.id = member->id;
    } else if (left_out.contains(address)) {
      sighting.problem = fmt::format("{} is left out for now: {}", sighting.peer.name, left_out.at(address));
    } else if (sighting.problem.empty()) {
      strangers.push_back(&sighting);
    }
  }
  in_parallel(strangers.size(), [&](size_t i) { probe(*strangers[i]); });
  return sort_out(std::move(sightings), options_.workers);
}

void Scout::watch(std::vector<Sighting> members) {
  const std::lock_guard lock(mutex_);
  members_ = std::move(members);
}

void Scout::rest() {
  const std::lock_guard lock(mutex_);
  members_.reset();
  ++watch_number_;
  news_ = {};
}

Census Scout::news() const {
  const std::lock_guard lock(mutex_);
  return news_;
}

void Scout::keep_watch(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!wakeup_.wait_for(lock, stop, watch_interval, [&] { return stop.stop_requested(); })) {
    if (!members_) continue;
    const std::vector<Sighting> members = *members_;
    const size_t number = watch_number_;
    lock.unlock();
    Census census;
    try {
      census = look(members);
    } catch (const std::system_error& error) {
      spdlog::warn("cannot look for workers: {}", error.what());
    }
    std::erase_if(census.usable, [&](const Sighting& worker) {
      return members.size() + 1 == max_ranks ||
             std::ranges::find(members, worker.id, &Sighting::id) != members.end();
    });
    lock.lock();
    if (number != watch_number_) continue;
    for (const Sighting& worker : census.others) {
      if (std::ranges::count(news_.others, worker.problem, &Sighting::problem) == 0) {
        spdlog::warn("{}", worker.problem);
      }
    }
    news_ = std::move(census);
  }
}

}  // namespace bramble
