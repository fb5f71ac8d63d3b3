#include "engine/text/chat/fallback_template.h"

#include <algorithm>

namespace bramble {
namespace {

constexpr std::string_view llama3 =
    "{% macro header(role) %}{{ '<|start_header_id|>' ~ role ~ '<|end_header_id|>\\n\\n' }}{% endmacro %}"
    "{{ bos_token }}"
    "{% for message in messages %}"
    "{{ header(message.role) ~ (message.content or '') | trim ~ '<|eot_id|>' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ header('assistant') }}{% endif %}";

constexpr std::string_view chatml =
    "{% for message in messages %}"
    "{{ '<|im_start|>' ~ message.role ~ '\\n' ~ (message.content or '') ~ '<|im_end|>\\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}";

// The format has only two sides, so all that comes between two replies shares one instruction.
constexpr std::string_view instructions =
    "{{ bos_token }}"
    "{% for message in messages %}"
    "{% set text = (message.content or '') | trim %}"
    "{% if message.role == 'assistant' %}{{ ' ' ~ text ~ eos_token }}{% else %}"
    "{{ '[INST] ' if loop.first or loop.previtem.role == 'assistant' else '\\n\\n' }}{{ text }}"
    "{{ ' [/INST]' if loop.last or loop.nextitem.role == 'assistant' else '' }}"
    "{% endif %}"
    "{% endfor %}";

}  // namespace

FallbackTemplate fallback_template(const Vocabulary& vocabulary) {
  const auto has = [&](std::string_view token) { return std::ranges::count(vocabulary.tokens, token) > 0; };
  // ChatML comes first: a fine-tune that adds its tokens keeps those of its base.
  if (has("<|im_start|>")) return {"ChatML", chatml};
  if (has("<|start_header_id|>")) return {"Llama 3's format", llama3};
  if (vocabulary.algorithm == TokenizerAlgorithm::sentencepiece) return {"the [INST] format", instructions};
  return {"ChatML", chatml};
}

}  // namespace bramble
