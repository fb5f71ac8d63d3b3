#include "server/commands/chat/chat_api.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

#include "engine/cpu/sleep.h"
#include "engine/io/url.h"
#include "server/commands/client/event_reader.h"
#include "server/commands/client/http_request.h"

namespace bramble {
namespace {

constexpr std::chrono::seconds lookup_timeout{15};
constexpr std::chrono::milliseconds retry_interval{500};

// Servers differ, so a member that is absent or of another type counts as empty.
const Json& member_of(const Json& object, const char* key) {
  static const Json absent;
  return object.contains(key) ? object[key] : absent;
}

std::string text_of(const Json& object, const char* key) {
  const Json& value = member_of(object, key);
  return value.is_string() ? value.get<std::string>() : "";
}

size_t count_of(const Json& object, const char* key) {
  const Json& value = member_of(object, key);
  return value.is_number_unsigned() ? value.get<size_t>() : 0;
}

Json json_or_null(std::string_view text) try { return parse_json(text); } catch (const ApiError&) {
  return nullptr;
}

template <class Attempt>
auto once_available(const Attempt& attempt, ReplyView& view, const std::stop_token& stop) {
  while (true) {
    try {
      return attempt();
    } catch (const ApiError& error) {
      if (error.status() != 503 || error.code() != "model_unavailable") throw;
      view.on_unavailable(error.what());
    }
    sleep_unless_stopped(retry_interval, stop);
  }
}

// Passes a stream's chunks on, and sums them up.
class ChunkReader {
 public:
  explicit ChunkReader(ReplyView& view) : view_(view) {}

  void read(const std::string& data) {
    if (data == "[DONE]") {
      is_done_ = true;
      return;
    }
    const Json chunk = json_or_null(data);
    if (!chunk.is_object()) throw ConnectionError("the server sent an event that is not a JSON object");
    if (!member_of(chunk, "error").is_null()) throw read_api_error(500, data);
    if (const size_t ahead = count_of(chunk, "queue_position")) view_.on_queued(ahead);
    if (const Json& progress = member_of(chunk, "prompt_progress"); progress.is_object()) {
      const auto fresh = [&](const char* key) {
        return count_of(progress, key) - std::min(count_of(progress, key), count_of(progress, "cache"));
      };
      view_.on_prefill(fresh("processed"), fresh("total"));
    }
    if (const Json& choices = member_of(chunk, "choices"); choices.is_array() && !choices.empty()) {
      read_choice(choices[0]);
    }
    if (const Json& usage = member_of(chunk, "usage"); usage.is_object()) {
      summary_.prompt_tokens = count_of(usage, "prompt_tokens");
      summary_.reply_tokens = count_of(usage, "completion_tokens");
    }
    if (const Json& speed = member_of(member_of(chunk, "timings"), "predicted_per_second");
        speed.is_number()) {
      summary_.tokens_per_second = speed.get<double>();
    }
  }

  ReplySummary finish() {
    if (!is_done_ && summary_.finish_reason.empty()) {
      throw ConnectionError("the server's stream ended before the reply did");
    }
    if (summary_.tokens_per_second == 0 && summary_.reply_tokens > 1 && first_ && last_ > *first_) {
      summary_.tokens_per_second = static_cast<double>(summary_.reply_tokens - 1) /
                                   std::chrono::duration<double>(last_ - *first_).count();
    }
    return summary_;
  }

 private:
  void read_choice(const Json& choice) {
    const Json& delta = member_of(choice, "delta");
    std::string reasoning = text_of(delta, "reasoning_content");
    if (reasoning.empty()) reasoning = text_of(delta, "reasoning");
    const std::string content = text_of(delta, "content");
    if (!reasoning.empty() || !content.empty()) {
      last_ = std::chrono::steady_clock::now();
      if (!first_) first_ = last_;
    }
    if (!reasoning.empty()) view_.on_reasoning(reasoning);
    if (!content.empty()) view_.on_content(content);
    if (summary_.finish_reason.empty()) summary_.finish_reason = text_of(choice, "finish_reason");
  }

  ReplyView& view_;
  ReplySummary summary_;
  bool is_done_ = false;
  std::optional<std::chrono::steady_clock::time_point> first_;  // of the chunks with text
  std::chrono::steady_clock::time_point last_;
};

}  // namespace

ChatApi::ChatApi(Endpoint endpoint, ReplyView& view, const std::stop_token& stop)
    : endpoint_(std::move(endpoint)) {
  choose_model(once_available([&] { return find_models(stop); }, view, stop), stop);
}

// The list is empty if the server has none.
Json ChatApi::find_models(const std::stop_token& stop) {
  std::vector<std::string> bases{endpoint_.url};
  if (!endpoint_.url.ends_with("/v1")) bases.insert(bases.begin(), endpoint_.url + "/v1");
  for (const std::string& base : bases) {
    try {
      const Json answer = json_or_null(
          fetch({.url = base + "/models", .token = endpoint_.api_key, .timeout = lookup_timeout}, stop));
      if (!member_of(answer, "data").is_array()) continue;
      endpoint_.url = base;
      return answer["data"];
    } catch (const ApiError& error) {
      if (error.status() != 404) throw;
    }
  }
  endpoint_.url = bases[0];
  return Json::array();
}

void ChatApi::choose_model(const Json& models, const std::stop_token& stop) {
  if (models.empty()) {
    if (!endpoint_.model.empty()) return;
    throw std::runtime_error(
        fmt::format("{}/models lists no model; check --url, or name one with --model", endpoint_.url));
  }
  owner_ = text_of(models[0], "owned_by");
  if (!endpoint_.model.empty()) {
    if (owner_ != "bramble") return;
    // Bramble takes short names, and gives its default for any other. The user must know which model that is.
    const std::string url = endpoint_.url + "/models/" + percent_encode(endpoint_.model);
    const std::string found =
        fetch({.url = url, .token = endpoint_.api_key, .timeout = lookup_timeout}, stop);
    endpoint_.model = text_of(json_or_null(found), "id");
    if (endpoint_.model != text_of(models[0], "id")) return;
  }
  const auto chat = std::find_if(models.begin(), models.end(),
                                 [](const Json& model) { return text_of(model, "kind") == "chat"; });
  endpoint_.model = text_of(chat == models.end() ? models[0] : *chat, "id");
}

ReplySummary ChatApi::complete(Json body, ReplyView& view, const std::stop_token& stop) {
  body["model"] = endpoint_.model;
  body["stream"] = true;
  body["stream_options"] = {{"include_usage", true}};
  // Some servers refuse a field that they do not know.
  if (owner_ == "bramble" || owner_ == "llamacpp") body["return_progress"] = true;

  EventReader events;
  ChunkReader chunks(view);
  const HttpRequest request{.url = endpoint_.url + "/chat/completions",
                            .token = endpoint_.api_key,
                            .json = print_json(body),
                            .on_bytes = [&](int /*status*/, std::string_view bytes) {
                              for (const std::string& data : events.push(bytes)) chunks.read(data);
                            }};
  once_available([&] { return fetch(request, stop); }, view, stop);
  ReplySummary summary = chunks.finish();
  refresh_context(stop);
  return summary;
}

// The context changes when the cluster regroups. A proxy may pass only /v1, and then it stays unknown.
void ChatApi::refresh_context(const std::stop_token& stop) try {
  if (owner_ != "bramble" || !endpoint_.url.ends_with("/v1")) return;
  const std::string url = endpoint_.url.substr(0, endpoint_.url.rfind('/')) + "/cluster";
  const std::string report = fetch({.url = url, .token = endpoint_.api_key, .timeout = lookup_timeout}, stop);
  context_ = count_of(json_or_null(report), "context");
} catch (const std::runtime_error&) {
  context_ = 0;
}

}  // namespace bramble
