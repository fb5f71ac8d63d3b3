// POST /api/chat and /api/generate
#include <algorithm>
#include <ctime>
#include <deque>

#include "engine/io/letter_case.h"
#include "server/api/answer_parts.h"
#include "server/api/chat/chat.h"
#include "server/api/chat/messages.h"
#include "server/api/ollama/line_presenter.h"
#include "server/api/ollama/routes.h"
#include "server/api/sampling_fields.h"

namespace bramble::ollama {
namespace {

using Form = LinePresenter::Form;

bool has_format(const Field& body) {
  return body["format"] && !is_empty_string(body["format"]);
}

// The options about loading, such as num_ctx and num_gpu, are the server's affair and are ignored.
Request read_options(const ParsedRequest& parsed) {
  const Field options = parsed.body["options"];
  Request request = read_sampling_fields(options, parsed);
  if (const Field limit = options["num_predict"]) {
    const int64_t tokens = limit.integer(-2);
    if (tokens != 0) request.max_tokens = tokens > 0 ? std::optional<size_t>(tokens) : std::nullopt;
  }
  if (options["typical_p"].number_or(1) != 1) {
    throw unsupported("options.typical_p", "typical_p other than 1");
  }
  // Clients send the same stop words with every request, and one could cut the JSON short.
  if (has_format(parsed.body)) request.stop.clear();
  read_logprobs_fields(parsed.body, request);
  return request;
}

bool has_images(const Field& holder) {
  return holder["images"] && !holder["images"].json().empty();
}

void refuse_images(const Field& holder) {
  if (has_images(holder)) throw unsupported(holder["images"].name(), "an image");
}

// All but the messages and the tools.
Chat read_chat_settings(const Field& body) {
  Chat chat{.reasoning = read_reasoning_fields(body), .may_truncate = body["truncate"].boolean_or(true)};
  if (!has_format(body)) return chat;
  const Field format = body["format"];
  if (format.json() != "json" && !format.json().is_object()) format.must_be("\"json\" or a JSON schema");
  chat.format = {.field = format, .schema = format.json().is_object() ? std::optional(format) : std::nullopt};
  return chat;
}

// Calls and results need have no ids here, but templates pair them by those.
class HistoryReader {
 public:
  explicit HistoryReader(JsonParser& parser) : parser_(parser) {}

  Json read(const Field& message) {
    const std::string role = lower_case(message["role"].string());
    if (role == "tool") return read_result(message);
    if (role != "system" && role != "user" && role != "assistant") {
      message["role"].must_be("one of system, user, assistant, tool");
    }
    refuse_images(message);
    Json result = text_message(role, message["content"].string_or(""));
    unanswered_.clear();
    if (role != "assistant") return result;
    if (message["thinking"]) result["reasoning_content"] = message["thinking"].string();
    for (const Field& call : message["tool_calls"].items_or_none()) {
      const Field function = call["function"];
      unanswered_.push_back(
          {call["id"].string_or("call_" + std::to_string(count_++)), function["name"].string()});
      const auto& [id, name] = unanswered_.back();
      result["tool_calls"].push_back(tool_call(id, name, read_arguments(function["arguments"], parser_)));
    }
    return result;
  }

 private:
  struct PastCall {
    std::string id;
    std::string name;
  };

  Json read_result(const Field& message) {
    PastCall answered{message["tool_call_id"].string_or(""), message["tool_name"].string_or("")};
    // No reply has more calls, and the bound keeps a long history from taking quadratic time.
    const auto end = unanswered_.begin() + std::min<ptrdiff_t>(std::ssize(unanswered_), max_parallel_calls);
    const auto found = std::find_if(unanswered_.begin(), end, [&](const PastCall& call) {
      return call.id == answered.id ||
             (answered.id.empty() && (answered.name.empty() || call.name == answered.name));
    });
    if (found != end) {
      answered = *found;
      unanswered_.erase(found);
    }
    std::string content = message["content"].string_or("");
    if (has_images(message)) content += "\n" + left_out("An image");
    Json result = tool_result(answered.id, std::move(content));
    if (!answered.name.empty()) result["name"] = answered.name;
    return result;
  }

  JsonParser& parser_;
  std::deque<PastCall> unanswered_;
  size_t count_ = 0;
};

// A request without text is how clients have a model loaded.
Generation without_text(const ParsedRequest& parsed, Form form) {
  auto presenter = std::make_unique<LinePresenter>(parsed, form);
  presenter->tell_reason("load");
  return {std::nullopt, std::move(presenter), true};
}

// Models stay as long as memory allows, so nothing is done.
std::optional<std::string> answer_to_unload(const Field& body, const ModelCatalog& catalog,
                                            const Json& no_text) {
  const Field keep_alive = body["keep_alive"];
  if (!keep_alive || (keep_alive.json() != 0 && keep_alive.json() != "0" && keep_alive.json() != "0s")) {
    return std::nullopt;
  }
  const size_t slot = catalog.find(body["model"].string_or("")).value_or(0);
  Json answer{{"model", catalog.entry(slot).summary.name},
              {"created_at", utc_time(std::time(nullptr))},
              {"done", true},
              {"done_reason", "unload"}};
  answer.update(no_text);
  return print_json(answer);
}

bool is_raw(const Field& body) {
  const std::string own_template = body["template"].string_or("");
  const bool is_bare = own_template == "{{ .Prompt }}" || own_template == "{{.Prompt}}";
  if (!own_template.empty() && !is_bare) throw unsupported("template", "a template in the request");
  return is_bare || body["raw"].boolean_or(false);
}

// The tokens of earlier turns go before this one's, as they do in Ollama.
void put_context_first(const Field& context, const Tokenizer& tokenizer, Request& request) {
  std::vector<Token> tokens = read_token_ids(context);
  if (tokens.empty()) return;
  const bool has_bos = !request.prompt.empty() && request.prompt.front() == tokenizer.bos() &&
                       tokens.front() == tokenizer.bos();
  tokens.insert(tokens.end(), request.prompt.begin() + (has_bos ? 1 : 0), request.prompt.end());
  request.prompt = std::move(tokens);
  request.landmarks = {};
}

}  // namespace

std::optional<std::string> unload_by_chat(const Field& body, const ModelCatalog& catalog) {
  if (body["messages"] && body["messages"].json() != Json::array()) return std::nullopt;
  return answer_to_unload(body, catalog, {{"message", {{"role", "assistant"}, {"content", ""}}}});
}

std::optional<std::string> unload_by_generate(const Field& body, const ModelCatalog& catalog) {
  if (!body["prompt"].string_or("").empty() || !body["suffix"].string_or("").empty()) return std::nullopt;
  return answer_to_unload(body, catalog, {{"response", ""}});
}

Generation read_chat_request(const ParsedRequest& parsed) {
  const Field& body = parsed.body;
  Chat chat = read_chat_settings(body);
  HistoryReader history(parsed.parser);
  for (const Field& message : body["messages"].items_or_none(max_messages)) {
    chat.messages.push_back(history.read(message));
  }
  if (chat.messages.empty()) return without_text(parsed, Form::chat);
  for (const Field& tool : body["tools"].items_or_none(max_tools)) {
    chat.tools.add(read_tool(tool["function"]), tool["function"]["name"]);
  }
  PreparedChat prepared = prepare_chat(std::move(chat), read_options(parsed), parsed);
  auto presenter = std::make_unique<LinePresenter>(parsed, Form::chat);
  if (prepared.dropped_messages) presenter->tell_dropped_messages(*prepared.dropped_messages);
  return {RequestSeries{std::move(prepared.request)}, std::move(presenter)};
}

Generation read_generate_request(const ParsedRequest& parsed) {
  const Field& body = parsed.body;
  const Tokenizer& tokenizer = parsed.model.tokenizer;
  refuse_images(body);
  const std::string prompt = body["prompt"].string_or("");
  const std::string suffix = body["suffix"].string_or("");
  if (prompt.empty() && suffix.empty()) return without_text(parsed, Form::generate);
  Request request = read_options(parsed);
  Chat chat = read_chat_settings(body);
  auto presenter = std::make_unique<LinePresenter>(parsed, Form::generate);
  if (is_raw(body)) {
    request.prompt = tokenizer.encode(prompt, SpecialTokens::parse);
    tokenizer.add_bos(request.prompt);
    constrain(chat, request);
  } else if (!suffix.empty()) {
    request.prompt = parsed.model.infill_format().prompt({prompt, suffix}, tokenizer).tokens;
    request.stop_tokens = parsed.model.infill_format().stop_tokens();
    constrain(chat, request);
  } else {
    if (const std::string system = body["system"].string_or(""); !system.empty()) {
      chat.messages.push_back(text_message("system", system));
    }
    chat.messages.push_back(text_message("user", prompt));
    chat.may_truncate = false;
    request = prepare_chat(std::move(chat), std::move(request), parsed).request;
    put_context_first(body["context"], tokenizer, request);
    presenter->tell_context(request.prompt);
  }
  return {RequestSeries{std::move(request)}, std::move(presenter)};
}

}  // namespace bramble::ollama
