// Mistral Small 3.2, Devstral, Magistral and Ministral 3:
//   [THINK]REASONING[/THINK]CONTENT[TOOL_CALLS]f[ARGS]{"a": 1}
#include "engine/text/chat/dialects/list.h"

namespace bramble {

Dialect describe_mistral_named() {
  const ReasoningSyntax reasoning{.opening = "[THINK]", .closing = "[/THINK]", .gap = ""};
  Dialect dialect{.name = "Mistral (named)",
                  .call_sign = "[TOOL_CALLS]probe_tool[",
                  .reasoning = reasoning,
                  .places = usual_places(reasoning, "[TOOL_CALLS]"),
                  .calls = {.before_arguments = Phrase(R"((\[CALL_ID\][0-9A-Za-z]{1,9})?\[ARGS\] ?)"),
                            .next = Phrase(Phrase::gap + R"(\[TOOL_CALLS\])")},
                  .numbers_calls = true};
  dialect.place(places::reasoning).exits.push_back({"[TOOL_CALLS]", places::calls, Exit::Kind::slip});
  return dialect;
}

}  // namespace bramble
