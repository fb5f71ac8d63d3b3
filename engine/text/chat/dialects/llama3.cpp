// Llama 3.1 and later write calls in place of content, and often leave their marker out:
//   <|python_tag|>{"name": "f", "parameters": {"a": 1}}
#include "engine/text/chat/dialects/list.h"

namespace bramble {

Dialect describe_llama3() {
  Dialect dialect{.name = "Llama 3",
                  .call_sign = R"({"name":"probe_tool","parameters":{)",
                  .places = usual_places({}, "<|python_tag|>")};
  std::vector<Exit>& exits = dialect.place(places::answer).exits;
  exits.swap(dialect.place(places::content).exits);
  std::string openings;
  for (const std::string opening :
       {R"({"name": ")", R"({"name":")", R"({"type": "function", "name": ")", "{\n    \"name\": \""}) {
    exits.push_back({opening, places::tool_name, Exit::Kind::unmarked});
    openings += (openings.empty() ? "\\" : "|\\") + opening;
  }
  const std::string& space = Phrase::space;
  dialect.calls = {.first = Phrase(openings),
                   .name_end = "\"",
                   .before_arguments = Phrase(',' + space + "\"parameters\":" + space),
                   .next = Phrase(space + "\\};?" + Phrase::gap + '(' + openings + ')'),
                   .last = Phrase(space + "\\}")};
  return dialect;
}

}  // namespace bramble
