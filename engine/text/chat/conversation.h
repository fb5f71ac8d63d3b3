#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <utility>

namespace bramble {

// A chat in the form that templates expect.
struct Conversation {
  enum class Ending {
    new_turn,   // the assistant's turn is opened
    continued,  // the last message is the assistant's, and is left open
    closed,
  };

  // At least one. Each has a role and a string as content. An assistant's may have reasoning_content, and
  // tool_calls of the form {id, type, function: {name, arguments}}; a tool's may have a tool_call_id.
  nlohmann::ordered_json messages = nlohmann::ordered_json::array();
  nlohmann::ordered_json tools;  // null, or some of the form {type, function: {name, ...}}
  nlohmann::ordered_json variables = nlohmann::ordered_json::object();  // for the template
  Ending ending = Ending::new_turn;
};

inline nlohmann::ordered_json text_message(std::string_view role, std::string content = "") {
  return {{"role", role}, {"content", std::move(content)}};
}

inline bool has_role(const nlohmann::ordered_json& message, std::string_view role) {
  return message["role"].get_ref<const std::string&>() == role;
}

inline void add_paragraph(std::string& text, std::string_view more) {
  if (!text.empty() && !more.empty()) text += "\n\n";
  text += more;
}

}  // namespace bramble
