#include "server/commands/chat/own_server.h"

#include "server/commands/root/inputs.h"
#include "server/commands/root/start_engine.h"

namespace bramble {

OwnServer::OwnServer(const Settings& settings, const std::stop_token& stop)
    : ranks_(settings),
      key_(net::ClusterKey::generate()),
      http_({"127.0.0.1", 0}, default_queue_depth, {.api_key = key_}),
      engine_(
          start_engine(settings, ranks_.options(), Membership::elastic, read_chat_template(settings), stop)) {
  engine_->default_model().chat_format();  // throws now if the model cannot chat
  http_.attach(engine_);
  engine_->wait_until_ready(stop);
  watcher_ = std::jthread([this, stop](const std::stop_token& closing) {
    const auto end = [this] { ended_.request_stop(); };
    const std::stop_callback on_stop(stop, end), on_closing(closing, end);
    try {
      engine_->wait_until_stopped(stop_token());
    } catch (const std::exception&) {
      end();
    }
  });
}

void OwnServer::rethrow_failure() const {
  if (const EngineStatus status = engine_->status(); status.state == EngineState::failed) {
    throw std::runtime_error(status.message);
  }
}

Endpoint OwnServer::endpoint() const {
  return {.url = "http://" + net::to_string(http_.address()) + "/v1", .api_key = key_};
}

}  // namespace bramble
