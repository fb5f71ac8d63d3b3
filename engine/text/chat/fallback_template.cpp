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
    "{% if switch and messages[0].role != 'system' %}{{ '<|turn>system\\n' ~ switch ~ '<turn|>\\n' }}{% "
    "endif %}"
    "{% for message in messages %}"
    "{{ '<|turn>' ~ ('model' if message.role == 'assistant' else message.role) ~ '\\n' }}"
    "{{ switch if loop.first and message.role == 'system' else '' }}"
    "{{ (message.content or '') | trim ~ '<turn|>\\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}"
    "{{ '<|turn>model\\n' ~ ('' if switch else '<|channel>thought\\n<channel|>') }}"
    "{% endif %}";

// Tools are declared as TypeScript. Reasoning is shown only for the calls since the latest answer.
constexpr std::string_view harmony = R"jinja(
{%- macro type_of(schema) -%}
  {%- if schema is not mapping %}any
  {%- elif schema.enum %}{% for value in schema.enum %}{{ '' if loop.first else ' | ' }}{{ value | tojson }}{% endfor %}
  {%- elif schema.type == 'array' %}{{ type_of(schema['items']) }}[]
  {%- elif schema.type == 'integer' %}number
  {%- elif schema.properties is mapping %}{{ members_of(schema) }}
  {%- else %}{{ schema.type if schema.type is string else 'any' }}
  {%- endif -%}
{%- endmacro -%}
{%- macro members_of(schema) -%}
  {{- '{\n' -}}
  {%- for name, member in schema.properties.items() -%}
    {{- '// ' ~ member.description ~ '\n' if member is mapping and member.description else '' -}}
    {{- name ~ (': ' if name in (schema.required or []) else '?: ') ~ type_of(member) ~ ',\n' -}}
  {%- endfor -%}
  {{- '}' -}}
{%- endmacro -%}
{%- set rules = messages[0].content if messages[0].role == 'system' else '' -%}
{{- '<|start|>system<|message|>You are ChatGPT, a large language model trained by OpenAI.\n' -}}
{{- 'Knowledge cutoff: 2024-06\nCurrent date: ' ~ strftime_now('%Y-%m-%d') -}}
{{- '\n\nReasoning: ' ~ (reasoning_effort or 'medium') -}}
{{- '\n\n# Valid channels: analysis, commentary, final. Channel must be included for every message.' -}}
{{- "\nCalls to these tools must go to the commentary channel: 'functions'." if tools else '' -}}
{{- '<|end|><|start|>developer<|message|>' if rules or tools else '' -}}
{{- '# Instructions\n\n' ~ rules ~ '\n\n' if rules else '' -}}
{%- if tools -%}
  {{- '# Tools\n\n## functions\n\nnamespace functions {\n\n' -}}
  {%- for tool in tools | map(attribute='function') -%}
    {{- '// ' ~ tool.description ~ '\ntype ' ~ tool.name ~ ' = (' -}}
    {{- '_: ' ~ members_of(tool.parameters) if tool.parameters.properties else '' }}{{ ') => any;\n\n' -}}
  {%- endfor -%}
  {{- '} // namespace functions' -}}
{%- endif -%}
{{- '<|end|>' -}}
{%- set latest = namespace(answer=0, tool='') -%}
{%- for message in messages -%}
  {%- if message.role == 'assistant' and not message.tool_calls %}{% set latest.answer = loop.index %}{% endif -%}
{%- endfor -%}
{%- for message in messages -%}
  {%- if message.role == 'user' -%}
    {{- '<|start|>user<|message|>' ~ message.content ~ '<|end|>' -}}
  {%- elif message.role == 'tool' -%}
    {{- '<|start|>functions.' ~ latest.tool ~ ' to=assistant<|channel|>commentary<|message|>' -}}
    {{- message.content | tojson ~ '<|end|>' -}}
  {%- elif message.tool_calls -%}
    {%- set function = message.tool_calls[0].function %}{% set latest.tool = function.name -%}
    {%- if message.reasoning_content and loop.index > latest.answer -%}
      {{- '<|start|>assistant<|channel|>analysis<|message|>' ~ message.reasoning_content ~ '<|end|>' -}}
    {%- endif -%}
    {{- '<|start|>assistant to=functions.' ~ function.name ~ '<|channel|>commentary json<|message|>' -}}
    {{- function.arguments | tojson ~ '<|call|>' -}}
  {%- elif message.role == 'assistant' -%}
    {{- '<|start|>assistant<|channel|>final<|message|>' ~ message.content ~ '<|end|>' -}}
  {%- endif -%}
{%- endfor -%}
{{- '<|start|>assistant' if add_generation_prompt else '' -}})jinja";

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
  const bool is_sentencepiece = vocabulary.algorithm == TokenizerAlgorithm::sentencepiece;
  if (has("<|channel|>") && has("<|return|>")) return {"harmony", std::string(harmony)};
  // ChatML comes early: a fine-tune that adds its tokens keeps those of its base.
  if (has("<|im_start|>")) return {"ChatML", std::string(chatml)};
  if (has("<|start_header_id|>")) return {"Llama 3's format", std::string(llama3)};
  if (has("<start_of_turn>")) return {"Gemma 3's format", std::string(gemma3)};
  if (has("<|turn>")) return {"Gemma 4's format", std::string(gemma4)};
  if (is_sentencepiece) return {"the [INST] format", std::string(instructions)};
  if (!has("[INST]")) return {"ChatML", std::string(chatml)};
  const std::string_view name = has("[SYSTEM_PROMPT]") ? "mistral-v7-tekken" : "mistral-v3-tekken";
  return {name, named_template(name, vocabulary)};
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
