// What a model is good for, as its files say. All of this is cheap, and reads no weights.
#pragma once

#include <cstddef>

#include "engine/formats/model_description.h"

namespace bramble {

enum class ModelKind { chat, embedding, reranker };

ModelKind kind_of(const ModelDescription& model);
const char* to_string(ModelKind kind);

// Whether it runs whole on the root (encoder_embedder.h), rather than on a Deployment (decoder_embedder.h).
bool is_encoder(const ModelDescription& model);

// Throws ModelError, saying what the model is instead, unless it is a chat model.
void require_chat_model(const ModelDescription& model);

// The numbers that an Embedder gives for one passage: the size of a vector, or 1 for a reranker.
size_t output_size(const ModelDescription& model);

// Whether the files ask for vectors of length 1. A GGUF cannot say, and llama.cpp and Ollama assume so.
bool normalizes_vectors(const ModelDescription& model);

enum class ScoreActivation { identity, sigmoid };

// What a reranker's files ask to be applied to its raw score. Where they are silent, that is the sigmoid.
ScoreActivation score_activation(const ModelDescription& model);

}  // namespace bramble
