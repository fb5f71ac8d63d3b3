// SmolLM3 writes as Hermes does. Its template asks for such calls, but expects past ones in the content.
#include "engine/text/chat/dialects/list.h"

namespace bramble {

Dialect describe_smollm3() {
  Dialect dialect = hermes_dialect();
  dialect.name = "SmolLM3";
  dialect.call_sign = "";
  dialect.request_sign = R"(<tool_call>{"name":)";
  return dialect;
}

}  // namespace bramble
