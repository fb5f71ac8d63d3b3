// A model that this process runs, behind an API that only it can use, so that every chat is a client's.
#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <thread>

#include "server/api/api_server.h"
#include "server/commands/chat/chat_api.h"
#include "server/commands/root/ranks.h"

namespace bramble {

class OwnServer {
 public:
  // Returns once the model is loaded, or a stop is requested.
  OwnServer(const Settings& settings, const std::stop_token& stop);

  Endpoint endpoint() const;
  // Requested with the constructor's, and when the engine fails for good.
  std::stop_token stop_token() const { return ended_.get_token(); }
  // Throws the cause if the engine has failed.
  void rethrow_failure() const;

 private:
  Ranks ranks_;
  std::string key_;
  ApiServer http_;
  std::shared_ptr<Engine> engine_;
  std::stop_source ended_;
  std::jthread watcher_;
};

}  // namespace bramble
