#include <fmt/format.h>

#include <algorithm>

#include "engine/engine.h"
#include "server/api/api_server.h"
#include "server/commands/commands.h"
#include "server/commands/process/console.h"
#include "server/commands/process/reach.h"
#include "server/commands/process/stop_signal.h"
#include "server/commands/root/inputs.h"
#include "server/commands/root/ranks.h"
#include "server/commands/root/start_engine.h"

namespace bramble {
namespace {

std::string ready_banner(const Engine& engine, const net::Address& address, bool has_key) {
  const size_t nodes = engine.cluster().nodes.size();
  const HostedModel& model = engine.default_model();
  std::string others;
  for (size_t slot = 1; slot < engine.catalog().size(); ++slot) {
    others += (slot == 1 ? "On demand: " : ", ") + engine.catalog().entry(slot).summary.name;
  }
  return fmt::format("Serving {} on {} node{} with a context of {} tokens.\n{}{}{}", model.description.name,
                     nodes, nodes == 1 ? "" : "s", model.context.load(), others, others.empty() ? "" : "\n",
                     api_advice(address, kind_of(model.description), has_key));
}

void warn_if_open(const Settings& settings) {
  if (!net::is_loopback(settings.listen.host)) {
    log_warning("anyone who can reach this port can use the model; set BRAMBLE_API_KEY to require a key");
  }
  if (std::ranges::count(settings.cors_origins, "*") > 0) {
    log_warning(
        "with --cors-origins '*', any web page can use the model; set BRAMBLE_API_KEY to require a key");
  }
}

}  // namespace

void run_serve(const Settings& settings) {
  require_model(settings);
  const std::optional<std::string> chat_template = read_chat_template(settings);
  run_until_signal(settings.drain_time, [&](const std::stop_token& stop) {
    const Ranks ranks(settings);
    ApiServer http(settings.listen, settings.max_queue,
                   {.api_key = settings.api_key,
                    .cors_origins = settings.cors_origins,
                    .allowed_hosts = settings.allowed_hosts},
                   {.sampling = settings.sampling,
                    .seed = settings.seed,
                    .max_tokens = settings.max_tokens,
                    .system = settings.system,
                    .reasoning_effort = settings.reasoning_effort});
    http.set_startup_status("opening or downloading the model");
    announce(fmt::format("Bramble is listening on http://{}\n", net::to_string(http.address())));
    const bool has_key = !settings.api_key.empty();
    if (!has_key) warn_if_open(settings);

    const auto engine = start_engine(settings, ranks.options(), Membership::elastic, chat_template, stop);
    http.attach(engine);
    if (engine->wait_until_ready(stop)) {
      announce(ready_banner(*engine, http.address(), has_key));
      engine->wait_until_stopped(stop);
    }
    log_info(engine->load().running > 0 ? "stopping after the accepted requests; a second signal ends at once"
                                        : "stopping");
    engine->drain(settings.drain_time);
    engine->stop();
    http.stop();
  });
}

}  // namespace bramble
