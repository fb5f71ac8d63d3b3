// Every family that runs. Messages list them in this order.
#pragma once

#include <vector>

#include "engine/spec/family.h"

namespace bramble {

Family llama_family();
Family qwen2_family();
Family qwen3_family();
Family qwen3moe_family();
Family smollm3_family();
Family granite_family();
Family granitemoe_family();
Family phi3_family();
Family mistral3_family();
Family qwen35_family();
Family qwen35moe_family();
Family gemma3_family();
Family gemma4_family();
Family gpt_oss_family();
Family lfm2_family();
Family lfm2moe_family();
Family bert_family();
Family nomic_bert_family();

inline std::vector<Family> list_families() {
  return {llama_family(),     qwen2_family(),      qwen3_family(),     qwen3moe_family(), smollm3_family(),
          granite_family(),   granitemoe_family(), phi3_family(),      mistral3_family(), qwen35_family(),
          qwen35moe_family(), gemma3_family(),     gemma4_family(),    gpt_oss_family(),  lfm2_family(),
          lfm2moe_family(),   bert_family(),       nomic_bert_family()};
}

}  // namespace bramble
