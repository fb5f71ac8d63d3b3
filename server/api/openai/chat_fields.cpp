#include "server/api/openai/chat_fields.h"

#include <fmt/format.h>

#include <ranges>

#include "engine/text/chat/chat_format.h"
#include "engine/text/chat/conversation.h"
#include "engine/text/chat/reply_grammar.h"
#include "engine/text/grammar/json_schema.h"
#include "server/api/openai/reasoning_fields.h"
#include "server/api/openai/sampling_fields.h"
#include "server/api/openai/tool_fields.h"

namespace bramble {
namespace {

using Ending = Conversation::Ending;

struct ContentFormat {
  Field field;
  bool is_json = false;
  std::optional<Field> schema;
};

// All that the prompt and the grammar are made from.
struct ChatFields {
  ToolFields tools;
  ContentFormat content;
  ReasoningFields reasoning;
  Conversation conversation;
};

ContentFormat read_content_format(const Field& body) {
  ContentFormat format{body["response_format"] ? body["response_format"] : body["text"]["format"]};
  if (!format.field) return format;
  const size_t type = format.field["type"].one_of({"text", "json_object", "json_schema"});
  format.is_json = type > 0;
  // llama-server takes a schema beside json_object too.
  const Field schema = format.field.inner("json_schema")["schema"];
  if (type == 2) schema.json();
  if (format.is_json && schema) format.schema = schema;
  return format;
}

// A last message of the assistant's is continued or not as the request says, else by the default. An empty
// one stands for the turn to come.
Ending read_ending(const Field& body, bool continues_by_default, Json& messages) {
  const Field opens_turn = body["add_generation_prompt"];
  const Field continues = body["continue_final_message"];
  const bool can_continue = messages.back()["role"] == "assistant" && !messages.back().contains("tool_calls");
  const bool is_placeholder = !has_content(messages.back()) && messages.size() > 1;
  if (!continues.boolean_or(can_continue && !opens_turn && (continues_by_default || is_placeholder))) {
    return opens_turn.boolean_or(true) ? Ending::new_turn : Ending::closed;
  }
  if (!can_continue) {
    continues.must_be("false unless the last message is the assistant's, without tool calls");
  }
  if (opens_turn.boolean_or(false)) continues.must_be("false if add_generation_prompt is true");
  if (!is_placeholder) return Ending::continued;
  messages.erase(messages.size() - 1);
  return Ending::new_turn;
}

// A grammar makes the reply valid, but the model must see the schema to fill it sensibly. Late in the prompt
// it leaves the cached prefix whole.
void show_schema(const ContentFormat& format, Json& messages) {
  if (!format.schema) return;
  auto newest_first = std::views::reverse(messages.get_ref<Json::array_t&>());
  const auto user =
      std::ranges::find_if(newest_first, [](Json& message) { return message["role"] == "user"; });
  auto& content = (user == newest_first.end() ? messages[0] : *user)["content"].get_ref<std::string&>();
  if (const Field description = format.field.inner("json_schema")["description"]) {
    content += "\n\n" + description.string();
  }
  content += "\n\nAnswer with JSON that follows this schema:\n" + print_json(format.schema->json());
}

ChatFields read_chat_fields(const Field& body, History history) {
  ChatFields fields{read_tool_fields(body), read_content_format(body), read_reasoning_fields(body)};
  Conversation& conversation = fields.conversation;
  Json& messages = history.messages;
  if (fields.reasoning.is_enabled) conversation.variables["enable_thinking"] = *fields.reasoning.is_enabled;
  if (fields.reasoning.effort) conversation.variables["reasoning_effort"] = *fields.reasoning.effort;
  if (const Field given = body["chat_template_kwargs"]) conversation.variables.update(given.object());
  // The grammar of these describes a reply from its start.
  const bool needs_whole_turn = fields.content.is_json || fields.tools.must_call;
  conversation.ending = read_ending(body, history.is_unfinished && !needs_whole_turn, messages);
  if (conversation.ending == Ending::continued && needs_whole_turn) {
    const std::string name = fields.content.is_json ? fields.content.field.name() : "tool_choice";
    throw unsupported(name, fmt::format("{} with continue_final_message", name));
  }
  conversation.messages = std::move(messages);
  conversation.tools = std::move(fields.tools.shown);
  return fields;
}

template <class Build>
auto naming_field(const std::string& name, const Build& build) try {
  return build();
} catch (const GrammarError& error) {
  throw ApiError(400, fmt::format("{}: {}", name, error.what()), name, "invalid_schema");
}

void add_function(GrammarBuilder& builder, const Field& function, ReplyFormat& format, ReplyRules& rules) {
  const Field parameters = function["parameters"];
  Json schema = parameters ? parameters.object() : Json::object();
  if (const Field type = parameters["type"]; type && type.json() != "object") type.must_be("\"object\"");
  if (schema.empty()) schema["additionalProperties"] = false;
  const SchemaUse use = function["strict"].boolean_or(false) ? SchemaUse::strict : SchemaUse::guide;
  naming_field(parameters.name(),
               [&] { add_tool(builder, function["name"].string(), schema, use, format, rules); });
}

void constrain(const ChatFields& fields, Request& request) {
  const ContentFormat& content = fields.content;
  if (!content.is_json && fields.tools.callable.empty()) return;
  request.format.is_json = content.is_json;
  GrammarBuilder builder;
  ReplyRules rules{.must_call = fields.tools.must_call,
                   .most_calls = fields.tools.parallel ? max_parallel_calls : 1};
  for (const Field& function : fields.tools.callable) add_function(builder, function, request.format, rules);
  if (content.schema) {
    rules.content = naming_field(content.schema->name(), [&] {
      return json_schema_rule(builder, content.schema->json(), SchemaUse::strict);
    });
  } else if (content.is_json) {
    rules.content = json_object_rule(builder);
  }
  request.grammar = naming_field(content.is_json ? content.field.name() : "tools",
                                 [&] { return reply_grammar(builder, request.format, rules); });
}

std::vector<Token> encode(const ChatPrompt& prompt, const Tokenizer& tokenizer) {
  std::vector<Token> tokens = tokenizer.encode(prompt.text);
  tokenizer.add_bos(tokens);
  return tokens;
}

// With the same system messages and tools, and another question.
Conversation another_chat(const Conversation& conversation) {
  Conversation other{.tools = conversation.tools, .variables = conversation.variables};
  for (const Json& message : conversation.messages) {
    if (message["role"] != "system") break;
    other.messages.push_back(message);
  }
  other.messages.push_back({{"role", "user"}, {"content", "~"}});
  return other;
}

// Only rendering tells where a template puts what. The prompt's last token is never shared.
size_t tokens_shared_with(Conversation other, std::span<const Token> prompt, const Tokenizer& tokenizer,
                          const ChatFormat& format) try {
  const std::vector<Token> tokens = encode(format.render(std::move(other)), tokenizer);
  const size_t shared = std::ranges::mismatch(prompt, tokens).in1 - prompt.begin();
  return shared < prompt.size() ? shared : 0;
} catch (const TemplateError&) {
  return 0;
}

}  // namespace

Request read_chat_request(const Field& body, History history, const ServedModel& model,
                          const ChatFormat& format) {
  Request request = read_sampling_fields(body, model.sampling);
  ChatFields fields = read_chat_fields(body, std::move(history));
  if (fields.content.is_json && !request.stop.empty()) {
    throw unsupported("stop", "a stop string with a JSON format, which it could cut short,");
  }
  request.starts_text = fields.conversation.ending != Ending::continued;
  request.max_reasoning_tokens = fields.reasoning.max_tokens;
  Conversation shown = fields.conversation;
  show_schema(fields.content, shown.messages);
  const ChatPrompt prompt = format.render(std::move(shown));
  request.format = prompt.reply;
  constrain(fields, request);
  request.prompt = encode(prompt, model.tokenizer);
  if (!model.takes_checkpoints) return request;
  const auto shared_with = [&](Conversation other) {
    return tokens_shared_with(std::move(other), request.prompt, model.tokenizer, format);
  };
  request.landmarks.preamble = shared_with(another_chat(fields.conversation));
  if (fields.content.schema) request.landmarks.lasting = shared_with(std::move(fields.conversation));
  return request;
}

std::string read_chat_prompt(const Field& body, History history, const ChatFormat& format) {
  ChatFields fields = read_chat_fields(body, std::move(history));
  show_schema(fields.content, fields.conversation.messages);
  return format.render(std::move(fields.conversation)).text.text();
}

}  // namespace bramble
