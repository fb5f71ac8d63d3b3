// Streamed chat completions, from Bramble or any other server of the OpenAI API.
#pragma once

#include <cstddef>
#include <stop_token>
#include <string>

#include "server/api/json_text.h"
#include "server/commands/chat/reply_view.h"

namespace bramble {

struct Endpoint {
  std::string url;  // with or without /v1
  std::string api_key;
  std::string model;  // empty: the first chat model that the server lists
};

// Figures are 0 where the server gives none.
struct ReplySummary {
  std::string finish_reason;
  size_t prompt_tokens = 0;
  size_t reply_tokens = 0;
  double tokens_per_second = 0;
};

// Waits while a server is loading its model. Throws ApiError or ConnectionError, the latter also if stopped.
class ChatApi {
 public:
  // Finds the API and the model.
  ChatApi(Endpoint endpoint, ReplyView& view, const std::stop_token& stop);

  const std::string& model() const { return endpoint_.model; }
  // In tokens, as of the latest reply; 0 if unknown.
  size_t context() const { return context_; }

  // `body` holds the messages and any sampling fields.
  ReplySummary complete(Json body, ReplyView& view, const std::stop_token& stop);

 private:
  Json find_models(const std::stop_token& stop);
  void choose_model(const Json& models, const std::stop_token& stop);
  void refresh_context(const std::stop_token& stop);

  Endpoint endpoint_;  // its URL is the one that /models follows
  std::string owner_;  // of the model, which tells the kind of server
  size_t context_ = 0;
};

}  // namespace bramble
