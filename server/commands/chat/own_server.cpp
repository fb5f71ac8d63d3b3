#include "server/commands/chat/own_server.h"

#include "server/commands/root/inputs.h"
#include "server/commands/root/start_engine.h"

namespace bramble {

OwnServer::OwnServer(const Settings& settings, const std::stop_token& stop)
    : ranks_(settings),
      key_(net::ClusterKey::generate()),
      http_({"127.0.0.1", 0}, default_queue_depth, {.api_key = key_}) {
  const auto engine =
      start_engine(settings, ranks_.options(), Membership::elastic, read_chat_template(settings), stop);
  engine->chat_format();  // throws now if the model cannot chat
  http_.attach(engine);
  engine->wait_until_ready(stop);
}

Endpoint OwnServer::endpoint() const {
  return {.url = "http://" + net::to_string(http_.address()) + "/v1", .api_key = key_};
}

}  // namespace bramble
