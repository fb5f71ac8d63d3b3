// The keys that most families have, and the Llama-like model that they describe.
#pragma once

#include "engine/spec/model_keys.h"
#include "engine/spec/model_spec.h"

namespace bramble {

// Sets the usual keys that are absent to their defaults. The functions below need that done.
void spell_out_defaults(ModelKeys& keys);

// Every layer has attention with ropes[0], and then an MLP or experts.
ModelSpec usual_dense_model(const ModelKeys& keys);
ModelSpec usual_mixture(const ModelKeys& keys);

}  // namespace bramble
