// Qwen3-Coder, and Qwen3.5 and later. Each tag and each value has a line, and strings have no quotes:
//   <think>REASONING</think>CONTENT<tool_call><function=f><parameter=a>1</parameter></function></tool_call>
#include "engine/text/chat/dialects/list.h"

namespace bramble {

Dialect describe_qwen_xml() {
  constexpr std::string_view value_end = "</parameter>";
  static const Notation nested{.strings = {{"\"", "\"", Quoting::Escapes::json, "", value_end}},
                               .names = {{"\"", "\":", Quoting::Escapes::json, "", value_end}}};
  static const Notation value{
      .strings = {{"", value_end}}, .names = nested.names, .has_python_words = true, .inner = &nested};
  static const Notation arguments{.names = {{"<parameter=", ">\n"}},
                                  .open = "",
                                  .separator = "",
                                  .close = "</function>",
                                  .has_free_order = true,
                                  .inner = &value};
  const std::string& gap = Phrase::gap;
  const std::string call_end = '(' + gap + "</tool_call>)?";
  Dialect dialect{.name = "Qwen XML",
                  .call_sign = "<tool_call><function=probe_tool><parameter=probe_key>",
                  .places = usual_places({}, "<tool_call>"),
                  .calls = {.first = Phrase(gap + "<function="),
                            .name_end = ">",
                            .arguments = &arguments,
                            .next = Phrase(call_end + gap + "(<tool_call>" + gap + ")?<function="),
                            .last = Phrase(call_end)}};
  // These models repeat the markers of reasoning, call from within it, and leave <tool_call> out.
  constexpr Exit::Kind slip = Exit::Kind::slip;
  dialect.place(places::reasoning).exits.push_back({"<think>", places::reasoning, slip});
  dialect.place(places::reasoning).exits.push_back({"<tool_call>\n<function=", places::tool_name, slip});
  dialect.place(places::answer).exits.push_back({"</think>", places::answer, slip});
  dialect.place(places::content).exits.push_back({"<function=", places::tool_name, slip});
  return dialect;
}

}  // namespace bramble
