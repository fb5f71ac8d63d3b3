#include "engine/embed/model_kind.h"

#include "engine/model/config.h"

namespace bramble {

ModelKind kind_of(const ModelDescription& model) {
  const Pooling method = model.spec.pooling.method;
  if (method == Pooling::none) return ModelKind::chat;
  return method == Pooling::rank ? ModelKind::reranker : ModelKind::embedding;
}

const char* to_string(ModelKind kind) {
  return kind == ModelKind::chat ? "chat" : kind == ModelKind::embedding ? "embedding" : "reranker";
}

bool is_encoder(const ModelDescription& model) {
  return model.spec.encoder.has_value();
}

void require_chat_model(const ModelDescription& model) {
  if (kind_of(model) != ModelKind::chat) refuse_to_write_text(model);
}

size_t output_size(const ModelDescription& model) {
  return kind_of(model) == ModelKind::reranker ? 1 : model.spec.width;
}

bool normalizes_vectors(const ModelDescription& model) {
  return model.spec.pooling.normalize;
}

ScoreActivation score_activation(const ModelDescription& model) {
  return model.spec.pooling.sigmoid ? ScoreActivation::sigmoid : ScoreActivation::identity;
}

}  // namespace bramble
