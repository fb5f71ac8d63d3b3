// A decoder whose hidden states are pooled, such as Qwen3-Embedding. It runs on the cluster like any other.
#pragma once

#include <memory>

#include "engine/cluster/deployment.h"
#include "engine/embed/embedder.h"

namespace bramble {

// `deployment` is of `model`, must outlive the result, and must be up whenever that is used. Each passage
// overwrites sequence 0, which is left empty. embed throws ModelUnavailable; call it again after bring_up.
std::unique_ptr<Embedder> make_decoder_embedder(const ModelDescription& model, Deployment& deployment);

}  // namespace bramble
