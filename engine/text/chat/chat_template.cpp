#include "engine/text/chat/chat_template.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "engine/io/saved_file.h"
#include "engine/text/chat/fallback_template.h"
#include "engine/text/jinja/template.h"

namespace bramble {
namespace {

using jinja::Value;
using Json = nlohmann::ordered_json;

// Phi-3, Zephyr and others write '<|' + role + '|>' and mean a control token.
constexpr std::string_view standard_roles[] = {"system", "developer", "user", "assistant", "tool", "ipython"};

Value marked_string(const std::string& text) {
  return Value::string(MarkedText(text, true));
}

// See partly_marked.
Value joined_string(const Json& pieces) {
  MarkedText text;
  for (const Json& piece : pieces) {
    if (piece.is_string()) {
      text.append(piece.get_ref<const std::string&>(), true);
    } else {
      text.append(std::string(piece.get_binary().begin(), piece.get_binary().end()));
    }
  }
  return Value::string(std::move(text));
}

Value from_json(const Json& json, size_t depth = 0) {
  if (depth > jinja::max_value_depth) {
    throw jinja::Fault("the request is nested too deeply", TemplateError::Kind::limit);
  }
  if (json.is_string()) return marked_string(json.get_ref<const std::string&>());
  if (json.is_boolean()) return Value::boolean(json.get<bool>());
  if (json.is_number_float() || (json.is_number_unsigned() && json.get<uint64_t>() > INT64_MAX)) {
    return Value::real(json.get<double>());
  }
  if (json.is_number()) return Value::integer(json.get<int64_t>());
  if (json.is_array() && !json.empty() && json[0].is_binary()) return joined_string(json);
  if (json.is_array()) {
    jinja::List items;
    for (const Json& item : json) items.push_back(from_json(item, depth + 1));
    return Value::list(std::move(items));
  }
  if (!json.is_object()) return Value::none();
  jinja::Dict entries;
  for (const auto& [key, item] : json.get_ref<const Json::object_t&>()) {
    entries.emplace_back(marked_string(key), from_json(item, depth + 1));
  }
  return Value::dict(std::move(entries));
}

Value with_trusted_role(const Value& message) {
  if (!message.is_dict()) return message;
  jinja::Dict entries = message.as_dict();
  for (auto& [key, value] : entries) {
    if (key.as_string() != "role" || !value.is_string()) continue;
    const auto* role = std::find(std::begin(standard_roles), std::end(standard_roles), value.as_string());
    if (role != std::end(standard_roles)) value = Value::string(*role);
  }
  return Value::dict(std::move(entries));
}

Value conversation(const Json& messages) {
  jinja::List items = from_json(messages).as_list();
  for (Value& message : items) message = with_trusted_role(message);
  return Value::list(std::move(items));
}

std::string text_of(const Vocabulary& vocabulary, std::optional<Token> token) {
  return token && static_cast<size_t>(*token) < vocabulary.tokens.size() ? vocabulary.tokens[*token] : "";
}

std::string own_or_fallback(const Vocabulary& vocabulary) {
  const std::string& own = vocabulary.chat_template;
  if (has_jinja_tags(own)) return own;
  if (!own.empty()) return named_template(own, vocabulary);
  const FallbackTemplate fallback = fallback_template(vocabulary);
  spdlog::warn("the model has no chat template, so chats use {}; --chat-template-file gives it another",
               fallback.name);
  return fallback.source;
}

}  // namespace

// An array of binary values for the text between marks, the first of them always, and strings for the rest.
Json partly_marked(const MarkedText& text) {
  Json pieces = Json::array();
  size_t done = 0;
  const auto add_unmarked = [&](size_t end) {
    pieces.push_back(Json::binary(std::vector<uint8_t>(text.text().data() + done, text.text().data() + end)));
  };
  for (const MarkedText::Range mark : text.marks()) {
    add_unmarked(mark.begin);
    pieces.push_back(text.text().substr(mark.begin, mark.end - mark.begin));
    done = mark.end;
  }
  add_unmarked(text.size());
  return pieces;
}

ChatTemplate::ChatTemplate(std::string_view source, std::string bos_text, std::string eos_text)
    : source_(source),
      bos_text_(std::move(bos_text)),
      eos_text_(std::move(eos_text)),
      template_(std::make_shared<jinja::Template>(source)) {}

ChatTemplate::ChatTemplate(std::string_view source, const Vocabulary& vocabulary)
    : ChatTemplate(source, text_of(vocabulary, vocabulary.bos), text_of(vocabulary, vocabulary.eos)) {}

ChatTemplate::ChatTemplate(const Vocabulary& vocabulary)
    : ChatTemplate(own_or_fallback(vocabulary), vocabulary) {}

MarkedText ChatTemplate::render(const Json& messages, const Json& tools, const Json& variables,
                                bool add_generation_prompt) const {
  return template_->render([&] {
    jinja::Variables all = {
        {"messages", conversation(messages)},
        {"tools", from_json(tools)},
        {"add_generation_prompt", Value::boolean(add_generation_prompt)},
        {"bos_token", Value::string(bos_text_)},
        {"eos_token", Value::string(eos_text_)},
    };
    if (variables.is_object()) {
      for (const auto& [name, value] : variables.get_ref<const Json::object_t&>()) {
        all.emplace(name, from_json(value));
      }
    }
    all.emplace("documents", Value::none());
    return all;
  });
}

}  // namespace bramble
