#include "server/api/chat/chat.h"

#include <fmt/format.h>

#include <ranges>

#include "engine/text/chat/conversation.h"
#include "engine/text/chat/reply_grammar.h"
#include "engine/text/grammar/json_schema.h"
#include "server/api/api_error.h"
#include "server/api/chat/messages.h"
#include "server/api/chat/truncation.h"

namespace bramble {
namespace {

using Ending = Conversation::Ending;

[[noreturn]] void refuse_to_continue(std::string_view condition) {
  throw ApiError(400, fmt::format("continue_final_message must be false {}", condition),
                 "continue_final_message");
}

// An empty last message of the assistant's stands for the turn to come.
Ending settle_ending(Chat& chat, bool continues_by_default) {
  Json& messages = chat.messages;
  const std::optional<bool> opens_turn = chat.add_generation_prompt;
  const bool can_continue = has_role(messages.back(), "assistant") && !messages.back().contains("tool_calls");
  const bool is_placeholder = !has_content(messages.back()) && messages.size() > 1;
  if (!chat.continue_final_message.value_or(can_continue && !opens_turn.has_value() &&
                                            (continues_by_default || is_placeholder))) {
    return opens_turn.value_or(true) ? Ending::new_turn : Ending::closed;
  }
  if (!can_continue) refuse_to_continue("unless the last message is the assistant's, without tool calls");
  if (opens_turn.value_or(false)) refuse_to_continue("if add_generation_prompt is true");
  if (!is_placeholder) return Ending::continued;
  messages.erase(messages.size() - 1);
  return Ending::new_turn;
}

void apply_defaults(const RequestDefaults& defaults, Chat& chat) {
  const auto is_system = [](const Json& message) { return has_role(message, "system"); };
  if (!defaults.system.empty() && std::ranges::none_of(chat.messages, is_system)) {
    chat.messages.insert(chat.messages.begin(), text_message("system", defaults.system));
  }
  if (!chat.variables.contains("enable_thinking") && !chat.variables.contains("reasoning_effort")) {
    chat.reasoning.fall_back_on(defaults.reasoning_effort);
  }
}

// Takes the chat's messages.
Conversation conversation_of(Chat& chat, const RequestDefaults& defaults) {
  // The grammar of these describes a reply from its start.
  const bool needs_whole_turn = chat.format || chat.tools.must_call;
  Conversation conversation{.tools = chat.tools.shown(),
                            .ending = settle_ending(chat, chat.is_unfinished && !needs_whole_turn)};
  if (conversation.ending == Ending::continued && needs_whole_turn) {
    const std::string name = chat.format ? chat.format->field.name() : "tool_choice";
    throw unsupported(name, fmt::format("{} with continue_final_message", name));
  }
  apply_defaults(defaults, chat);
  if (chat.reasoning.is_enabled) conversation.variables["enable_thinking"] = *chat.reasoning.is_enabled;
  if (chat.reasoning.effort) conversation.variables["reasoning_effort"] = *chat.reasoning.effort;
  conversation.variables.update(chat.variables);
  conversation.messages = std::move(chat.messages);
  return conversation;
}

// A grammar makes the reply valid, but the model must see the schema to fill it sensibly. Late in the prompt
// it leaves the cached prefix whole.
Conversation showing_schema(const std::optional<JsonFormat>& format, Conversation conversation) {
  if (!format || !format->schema) return conversation;
  Json& messages = conversation.messages;
  auto newest_first = std::views::reverse(messages.get_ref<Json::array_t&>());
  const auto user =
      std::ranges::find_if(newest_first, [](const Json& message) { return has_role(message, "user"); });
  auto& content = (user == newest_first.end() ? messages[0] : *user)["content"].get_ref<std::string&>();
  if (!format->description.empty()) content += "\n\n" + format->description;
  content += "\n\nAnswer with JSON that follows this schema:\n" + print_json(format->schema->json());
  return conversation;
}

template <class Build>
auto naming_field(const std::string& name, const Build& build) try {
  return build();
} catch (const GrammarError& error) {
  throw ApiError(400, fmt::format("{}: {}", name, error.what()), name, "invalid_schema");
}

SchemaUse use_of_schema(bool is_strict) {
  return is_strict ? SchemaUse::strict : SchemaUse::guide;
}

// With the same first system messages and tools, and another question.
Conversation another_chat(const Conversation& conversation) {
  Conversation other{.tools = conversation.tools, .variables = conversation.variables};
  for (const Json& message : conversation.messages) {
    if (!has_role(message, "system")) break;
    other.messages.push_back(message);
  }
  other.messages.push_back(text_message("user", "~"));
  return other;
}

std::vector<Token> tokens_of(Conversation conversation, const HostedModel& model) {
  return prompt_tokens(model.chat_format().render(std::move(conversation)).text, model.tokenizer);
}

// For a conversation that the client did not send, which the template is free to refuse.
std::vector<Token> tokens_if_rendered(Conversation conversation, const HostedModel& model) try {
  return tokens_of(std::move(conversation), model);
} catch (const TemplateError&) {
  return {};
}

// The prompt's last token is never shared.
size_t shared_start(std::span<const Token> prompt, std::span<const Token> other) {
  const size_t shared = std::ranges::mismatch(prompt, other).in1 - prompt.begin();
  return shared < prompt.size() ? shared : 0;
}

size_t truncate(Conversation& conversation, const Chat& chat, const Request& request,
                const HostedModel& model) {
  const PromptMeasure measure{
      .tokenizer = model.tokenizer,
      .prompt_size =
          [&](Json messages) {
            const Conversation kept{std::move(messages), conversation.tools, conversation.variables,
                                    conversation.ending};
            return tokens_of(showing_schema(chat.format, kept), model).size();
          },
      .preamble_size = [&] { return tokens_if_rendered(another_chat(conversation), model).size(); }};
  return drop_oldest_turns(conversation.messages, model.context, request.max_tokens, measure);
}

}  // namespace

void constrain(const Chat& chat, Request& request) {
  const std::optional<JsonFormat>& format = chat.format;
  const std::vector<const Tool*> callable = chat.tools.callable();
  if (!format && callable.empty()) return;
  if (format && !request.stop.empty()) {
    throw unsupported("stop", "a stop string with a JSON format, which it could cut short,");
  }
  request.format.is_json = format.has_value();
  GrammarBuilder builder;
  ReplyRules rules{.must_call = chat.tools.must_call,
                   .most_calls = chat.tools.parallel ? max_parallel_calls : 1};
  for (const Tool* tool : callable) {
    naming_field(tool->schema_field, [&] {
      add_tool(builder, tool->name, tool->schema(), use_of_schema(tool->is_strict), request.format, rules);
    });
  }
  if (format && format->schema) {
    const Field& schema = *format->schema;
    const SchemaUse use = use_of_schema(format->is_strict);
    rules.content =
        naming_field(schema.name(), [&] { return json_schema_rule(builder, schema.json(), use); });
  } else if (format) {
    rules.content = json_object_rule(builder);
  }
  request.grammar = naming_field(format ? format->field.name() : "tools",
                                 [&] { return reply_grammar(builder, request.format, rules); });
}

std::vector<Token> prompt_tokens(const MarkedText& prompt, const Tokenizer& tokenizer) {
  std::vector<Token> tokens = tokenizer.encode(prompt);
  tokenizer.add_bos(tokens);
  return tokens;
}

PreparedChat prepare_chat(Chat chat, Request request, const ParsedRequest& parsed) {
  const HostedModel& model = parsed.model;
  Conversation conversation = conversation_of(chat, parsed.defaults);
  request.starts_text = conversation.ending != Ending::continued;
  request.max_reasoning_tokens = chat.reasoning.max_tokens;
  std::optional<size_t> dropped;
  if (chat.may_truncate) dropped = truncate(conversation, chat, request, model);

  // Only rendering tells where a template puts what.
  std::vector<Token> preamble, without_schema;
  if (model.takes_checkpoints) {
    preamble = tokens_if_rendered(another_chat(conversation), model);
    if (chat.format && chat.format->schema) without_schema = tokens_if_rendered(conversation, model);
  }
  const ChatPrompt prompt = model.chat_format().render(showing_schema(chat.format, std::move(conversation)));
  request.format = prompt.reply;
  constrain(chat, request);
  request.prompt = prompt_tokens(prompt.text, model.tokenizer);
  request.landmarks = {shared_start(request.prompt, preamble), shared_start(request.prompt, without_schema)};
  return {std::move(request), dropped};
}

MarkedText chat_prompt(Chat chat, const ParsedRequest& parsed) {
  Conversation conversation = conversation_of(chat, parsed.defaults);
  return parsed.model.chat_format().render(showing_schema(chat.format, std::move(conversation))).text;
}

}  // namespace bramble
