#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "engine/cluster/membership/call.h"
#include "engine/io/json_reader.h"
#include "net/connect.h"
#include "server/commands/client/http_request.h"
#include "server/commands/commands.h"
#include "server/commands/process/console.h"
#include "server/settings/settings.h"

namespace bramble {
namespace {

constexpr std::chrono::seconds health_timeout{4};

// A listener on "::" takes IPv4 too, and IPv6 may be off in a container.
net::Address address_to_check(net::Address listening) {
  if (listening.port == 0) throw UsageError("port 0 names no port to check; give the real one with --port");
  if (listening.host == "0.0.0.0" || listening.host == "::") listening.host = "127.0.0.1";
  return listening;
}

void check_server(const Settings& settings) {
  std::string root = settings.url;
  if (root.empty()) root = "http://" + net::to_string(address_to_check(settings.listen));
  if (root.ends_with("/v1")) root.resize(root.size() - 3);
  std::string body;
  try {
    body =
        fetch({.url = root + "/health", .timeout = health_timeout, .may_use_proxy = !settings.url.empty()});
  } catch (const ApiError& error) {
    std::string reason = error.what();
    std::ranges::replace(reason, '\n', ' ');
    throw std::runtime_error(fmt::format("{} is not ready: {}", root, reason));
  }
  auto report = JsonReader().read(body);
  if (!report || !report->is_object() || (*report)["status"] != "ok") {
    throw std::runtime_error(fmt::format("{} answers, but not as a Bramble server", root));
  }
}

// A probe leaves the worker free and is not logged. Any verdict shows that it is alive, so no key is needed.
bool answers_probe(const Peer& worker, std::string& problem) {
  try {
    call_worker(worker, {}, {.purpose = Greeting::Purpose::probe}, {});
    return true;
  } catch (const WorkerBusy&) {
    return true;
  } catch (const net::PeerRefused&) {
    return true;
  } catch (const net::LinkError& error) {
    problem = error.what();
    return false;
  }
}

void check_worker(const Settings& settings) {
  if (!settings.url.empty()) throw UsageError("a worker has no URL; name it with --host and --port");
  const net::Address listening = address_to_check(settings.listen);
  const std::string name = "worker " + net::to_string(listening);
  std::string problem;
  for (const net::Address& address : net::resolve(listening, name)) {
    if (answers_probe({name, address}, problem)) return;
  }
  throw std::runtime_error(problem);
}

}  // namespace

void run_health(const Settings& settings) {
  settings.checks_worker ? check_worker(settings) : check_server(settings);
  print_result("ready\n");
}

}  // namespace bramble
