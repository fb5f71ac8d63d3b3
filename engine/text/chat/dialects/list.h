// Every dialect. Adding one takes a file in this folder, and its name here twice.
#pragma once

#include "engine/text/chat/dialect.h"

namespace bramble {

constexpr std::string_view hermes_call_start = "<tool_call>";

Dialect describe_gemma4();
Dialect describe_granite3();
Dialect describe_granite32();
Dialect describe_harmony();
Dialect describe_hermes();
Dialect describe_lfm();
Dialect describe_llama3();
Dialect describe_mistral_list();
Dialect describe_mistral_named();
Dialect describe_qwen_xml();
Dialect describe_smollm3();

// The first that fits a template is taken.
inline std::vector<Dialect> list_dialects() {
  return {hermes_dialect(),   describe_qwen_xml(),  describe_mistral_list(), describe_mistral_named(),
          describe_llama3(),  describe_gemma4(),    describe_harmony(),      describe_lfm(),
          describe_smollm3(), describe_granite32(), describe_granite3()};
}

}  // namespace bramble
