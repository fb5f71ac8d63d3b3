#include "engine/text/chat/fallback_template.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/io/parsing.h"
#include "engine/text/template_error.h"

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

// Gemma 3 knows no system role, so such a message begins the next turn of the user.
constexpr std::string_view gemma3 =
    "{{ bos_token }}"
    "{% for message in messages %}"
    "{% if loop.first or loop.previtem.role != 'system' %}"
    "{{ '<start_of_turn>' ~ ('model' if message.role == 'assistant' else 'user') ~ '\\n' }}"
    "{% endif %}"
    "{{ (message.content or '') | trim }}{{ '\\n\\n' if message.role == 'system' else '<end_of_turn>\\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<start_of_turn>model\\n' }}{% endif %}";

constexpr std::string_view gemma4 =
    "{% set switch = '<|think|>\\n' if enable_thinking else '' %}"
    "{{ bos_token }}"
    "{% if switch and messages[0].role != 'system' %}{{ '<|turn>system\\n' ~ switch ~ '<turn|>\\n' }}{% endif %}"
    "{% for message in messages %}"
    "{{ '<|turn>' ~ ('model' if message.role == 'assistant' else message.role) ~ '\\n' }}"
    "{{ switch if loop.first and message.role == 'system' else '' }}"
    "{{ (message.content or '') | trim ~ '<turn|>\\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}"
    "{{ '<|turn>model\\n' ~ ('' if switch else '<|channel>thought\\n<channel|>') }}"
    "{% endif %}";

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

// Mistral's formats, as its library writes them. `space` follows a control token.

// Before version 7 the system message joins an instruction: the first in version 1, and later the last.
// In version 1 [INST] is plain text.
constexpr std::string_view early_mistral =
    "{% set rules = messages[0].content ~ '\\n\\n' if messages[0].role == 'system' else '' %}"
    "{% set turns = messages | rejectattr('role', 'equalto', 'system') | list %}"
    "{% set found = namespace(index=none) %}"
    "{% for message in turns %}"
    "{% if message.role != 'assistant' and (version > 1 or found.index is none) %}"
    "{% set found.index = loop.index %}"
    "{% endif %}"
    "{% endfor %}"
    "{% if found.index is none %}{{ raise_exception('the conversation needs a message from the user') }}"
    "{% endif %}"
    "{{ bos_token }}"
    "{% for message in turns %}"
    "{% set text = (rules if loop.index == found.index else '') ~ (message.content or '') %}"
    "{% if message.role == 'assistant' %}{{ (space if version > 1 else ' ') ~ text ~ eos_token }}"
    "{% elif version > 1 %}{{ '[INST]' ~ space ~ text ~ '[/INST]' }}"
    "{% else %}{{ space ~ '[INST] ' ~ text ~ ' [/INST]' }}"
    "{% endif %}"
    "{% endfor %}";

constexpr std::string_view mistral7 =
    "{{ bos_token }}"
    "{% for message in messages %}"
    "{% set text = space ~ (message.content or '') %}"
    "{% if message.role == 'assistant' %}{{ text ~ eos_token }}"
    "{% elif message.role == 'system' %}{{ '[SYSTEM_PROMPT]' ~ text ~ '[/SYSTEM_PROMPT]' }}"
    "{% else %}{{ '[INST]' ~ text ~ '[/INST]' }}"
    "{% endif %}"
    "{% endfor %}";

struct NamedTemplate {
  std::string_view name;
  std::string_view source;
  int version = 0;
};

constexpr NamedTemplate named_templates[] = {
    {"chatml", chatml},
    {"llama3", llama3},
    {"mistral-v1", early_mistral, 1},
    {"mistral-v3", early_mistral, 3},
    {"mistral-v3-tekken", early_mistral, 3},
    {"mistral-v7", mistral7, 7},
    {"mistral-v7-tekken", mistral7, 7},
};

}  // namespace

FallbackTemplate fallback_template(const Vocabulary& vocabulary) {
  const auto has = [&](std::string_view token) { return std::ranges::count(vocabulary.tokens, token) > 0; };
  // ChatML comes first: a fine-tune that adds its tokens keeps those of its base.
  if (has("<|im_start|>")) return {"ChatML", chatml};
  if (has("<|start_header_id|>")) return {"Llama 3's format", llama3};
  if (has("<start_of_turn>")) return {"Gemma 3's format", gemma3};
  if (has("<|turn>")) return {"Gemma 4's format", gemma4};
  if (vocabulary.algorithm == TokenizerAlgorithm::sentencepiece) return {"the [INST] format", instructions};
  return {"ChatML", chatml};
}

std::string named_template(std::string_view name, const Vocabulary& vocabulary) {
  const auto* found = std::ranges::find(named_templates, name, &NamedTemplate::name);
  if (found == std::end(named_templates)) {
    throw TemplateError(TemplateError::Kind::raised,
                        fmt::format("{} is neither Jinja nor one of the names {}", quote(name),
                                    list_names(named_templates, &NamedTemplate::name)),
                        1, 1);
  }
  // Tekken has no space there, and some tokenizers add it themselves.
  const bool writes_space =
      !name.ends_with("-tekken") && vocabulary.space_prefix != SpacePrefix::every_fragment;
  return fmt::format("{{% set version = {} %}}{{% set space = '{}' %}}{}", found->version,
                     writes_space ? " " : "", found->source);
}

}  // namespace bramble
