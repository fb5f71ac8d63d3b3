// Compares whole forward passes on a GPU and on the CPU.
#pragma once

#include <memory>
#include <stop_token>
#include <vector>

#include "engine/gpu/device.h"
#include "engine/model/evaluator.h"

namespace bramble {

// Scattered over the vocabulary, so that a mixture's tokens go to different experts.
std::vector<Token> made_up_tokens(const Evaluator& model, size_t position, size_t count);

// Fills the context with those, at first in batches and the last `single_tokens` one by one. Returns the
// logits of each step's last `most_rows` tokens. They are incomplete if it is stopped.
std::vector<std::byte> logits_of_made_up_text(Evaluator& model, size_t single_tokens, size_t most_rows,
                                              const std::stop_token& stop = {});

// With a tiny mixture of experts, which runs the shaders that no kernel stands for, such as RoPE and the
// router. Throws gpu::DeviceError, naming the device.
void check_tiny_model(const std::shared_ptr<gpu::Device>& device);

}  // namespace bramble
