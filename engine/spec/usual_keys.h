// The keys that most families have, and the Llama-like model that they describe.
#pragma once

#include "engine/spec/model_keys.h"
#include "engine/spec/model_spec.h"

namespace bramble {

// Sets the usual keys that are absent to their defaults. The functions below need that done.
void spell_out_defaults(ModelKeys& keys);

// Every layer has attention with ropes[0], and then an MLP or experts. A sliding window caps the context.
ModelSpec usual_dense_model(const ModelKeys& keys);
ModelSpec usual_mixture(const ModelKeys& keys);

// For a family whose layers differ: a model with empty layers, and the blocks to put in them.
ModelSpec usual_frame(const ModelKeys& keys);
AttentionSpec usual_attention(const ModelKeys& keys, size_t layer);
ExpertsSpec usual_experts(const ModelKeys& keys);
// Whether a layer has the sliding window. Unless the keys say otherwise, all but every `period`th have.
bool has_window(const ModelKeys& keys, size_t layer, size_t period);

// An encoder whose keys name no pooling gets the mean, as in sentence-transformers.
PoolingSpec usual_pooling(const ModelKeys& keys, const ModelSpec& spec);

// For a setting that changes the result, which the engine runs at one value only.
void require_count(const ModelKeys& keys, const char* key, uint64_t expected, std::string_view feature);

}  // namespace bramble
