// The sampling settings that a model's own files recommend.
#pragma once

#include <array>
#include <map>
#include <string>

#include "engine/io/checked_json.h"

namespace bramble {

// By the settings' names in the API. The values are unchecked.
using SamplingAdvice = std::map<std::string, float>;

struct SamplingKey {
  const char* name;  // Ollama's too
  const char* hugging_face;
  const char* gguf;
  bool is_integer = false;
};

constexpr auto sampling_keys = std::to_array<SamplingKey>({
    {"temperature", "temperature", "general.sampling.temp"},
    {"top_k", "top_k", "general.sampling.top_k", true},
    {"top_p", "top_p", "general.sampling.top_p"},
    {"min_p", "min_p", "general.sampling.min_p"},
    {"repeat_penalty", "repetition_penalty", "general.sampling.penalty_repeat"},
    {"repeat_last_n", "repeat_last_n", "general.sampling.penalty_last_n", true},
});

// From an object that has them under one of the spellings. Throws std::invalid_argument.
SamplingAdvice read_sampling_advice(const CheckedJson& object, const char* SamplingKey::* spelling);

}  // namespace bramble
