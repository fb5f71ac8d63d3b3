// Mistral 7B v0.3 and Nemo:
//   CONTENT[TOOL_CALLS][{"name": "f", "arguments": {"a": 1}}]
#include "engine/text/chat/dialects/list.h"

namespace bramble {

Dialect describe_mistral_list() {
  // Some of these models make up an id. It goes unused, but denying it would push them off their track.
  const std::string id = "(," + Phrase::space + "\"id\": ?\"[0-9A-Za-z_]{0,9}\")?";
  return {.name = "Mistral (list)",
          .call_sign = R"([TOOL_CALLS][{"name":"probe_tool","arguments":{)",
          .places = usual_places({}, "[TOOL_CALLS]"),
          .calls = json_list_of_calls(id),
          .numbers_calls = true};
}

}  // namespace bramble
