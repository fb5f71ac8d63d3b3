// Hermes, Qwen 2.5, Qwen3 and Granite 4:
//   <think>REASONING</think>CONTENT<tool_call>{"name": "f", "arguments": {"a": 1}}</tool_call>
#include <nlohmann/json.hpp>

#include "engine/text/chat/dialects/list.h"

namespace bramble {
namespace {

void spell_out_hermes(const Dialect::Json& calls, MarkedText& content) {
  for (const Dialect::Json& call : calls) {
    content.append(content.empty() ? "<tool_call>\n" : "\n<tool_call>\n");
    content.append(json_call(call), true);
    content.append("\n</tool_call>");
  }
}

}  // namespace

Dialect describe_hermes() {
  const std::string& gap = Phrase::gap;
  const std::string& space = Phrase::space;
  const std::string before_name = gap + "\\{" + space + "\"name\":" + space + '"';
  const std::string after_arguments = space + "\\}" + gap + "</tool_call>";
  return {.name = "Hermes",
          .call_sign = R"(<tool_call>{"name":"probe_tool","arguments":{)",
          .places = usual_places({}, hermes_call_start),
          .calls = {.first = Phrase(before_name),
                    .name_end = "\"",
                    .before_arguments = Phrase(',' + space + "\"arguments\":" + space),
                    .next = Phrase(after_arguments + gap + "<tool_call>" + before_name),
                    .last = Phrase(after_arguments)},
          .spell_out = spell_out_hermes};
}

}  // namespace bramble
