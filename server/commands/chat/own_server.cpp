#include "server/commands/chat/own_server.h"

#include "server/commands/root/inputs.h"
#include "server/commands/root/status_log.h"

namespace bramble {

OwnServer::OwnServer(const Settings& settings, const std::stop_token& stop)
    : ranks_(settings),
      key_(net::ClusterKey::generate()),
      http_({"127.0.0.1", 0}, default_queue_depth, {.api_key = key_}) {
  EngineOptions options{
      .root = ranks_.options(), .chat_template = read_chat_template(settings), .on_status = status_logger()};
  options.root.is_elastic = true;
  options.root.prefix_cache_bytes = settings.prefix_cache_bytes;
  const auto engine = std::make_shared<Engine>(open_chosen_model(settings, stop), std::move(options));
  engine->chat_format();  // throws now if the model cannot chat
  http_.attach(engine);
  engine->wait_until_ready(stop);
}

Endpoint OwnServer::endpoint() const {
  return {.url = "http://" + net::to_string(http_.address()) + "/v1", .api_key = key_};
}

}  // namespace bramble
