#pragma once

#include <cstddef>
#include <span>

#include "engine/generate/event.h"

namespace bramble {

// The log-softmax of finite `logits` [vocab] at `chosen` and at the `top` likeliest tokens, with the same
// bits on every machine.
Logprobs logprobs_of(std::span<const float> logits, Token chosen, size_t top);

}  // namespace bramble
