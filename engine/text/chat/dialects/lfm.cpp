// LFM2 and LFM2.5 write calls as Python does:
//   <think>REASONING</think>CONTENT<|tool_call_start|>[f(a=1, b="text"), g()]<|tool_call_end|>
#include <nlohmann/json.hpp>

#include "engine/text/chat/dialects/list.h"

namespace bramble {
namespace {

const Notation& python_arguments() {
  constexpr Quoting::Escapes python = Quoting::Escapes::python;
  static const Notation nested{.strings = {{"\"", "\"", python}, {"'", "'", python}},
                               .names = {{"\"", "\":", python}, {"'", "':", python}},
                               .has_python_words = true};
  // LFM2.5's template puts an argument between single quotes as it is, apostrophes and all.
  static const Notation value{.strings = {{"\"", "\"", python}, {"'", "'", python, ",)"}},
                              .names = nested.names,
                              .has_python_words = true,
                              .inner = &nested};
  static const Notation arguments{.names = {{"", "="}},
                                  .open = "(",
                                  .close = ")",
                                  .has_space_before_close = false,
                                  .has_free_order = true,
                                  .inner = &value};
  return arguments;
}

void spell_out_lfm(const Dialect::Json& calls, MarkedText& content) {
  std::string list;
  for (const Dialect::Json& call : calls) {
    list += (list.empty() ? "" : ", ") + call["function"]["name"].get<std::string>();
    list += written_in(python_arguments(), call["function"]["arguments"]);
  }
  content.append("<|tool_call_start|>");
  content.append('[' + list + ']', true);
  content.append("<|tool_call_end|>");
}

}  // namespace

Dialect describe_lfm() {
  const std::string& gap = Phrase::gap;
  Dialect dialect{.name = "LFM",
                  .call_sign = "<|tool_call_start|>[probe_tool(",
                  .request_sign = "Listoftools:",
                  .places = usual_places({}, "<|tool_call_start|>"),
                  .calls = {.first = Phrase(gap + "\\[" + gap),
                            .arguments = &python_arguments(),
                            .next = Phrase(',' + gap),
                            .last = Phrase(gap + "\\]" + gap + R"(<\|tool_call_end\|>)")},
                  .spell_out = spell_out_lfm};
  dialect.place(places::reasoning).exits.push_back({"<|tool_call_start|>", places::calls, Exit::Kind::slip});
  return dialect;
}

}  // namespace bramble
