#include "engine/model/residual/residual.h"

#include <algorithm>

namespace bramble {

Range residual_columns(const ModelSpec& spec, const Slice& slice) {
  return spec.post_norms ? Range{0, spec.width} : slice.of(spec.width, strip_rows);
}

Residual::Residual(const Node& own_node)
    : normed(own_node, Activation::Norm::rms),
      node(own_node),
      columns(residual_columns(node.spec(), node.slice())),
      values(node.config.batch_size * columns.size()) {
  normed.reserve({node.spec().width});
}

void Residual::start(size_t tokens, const EmbeddingRows& embeddings) {
  token_count = tokens;
  for (size_t token = 0; token < tokens; ++token) {
    std::ranges::transform(embeddings.columns(token, columns), row(token),
                           [scale = node.spec().embedding_scale](float value) { return value * scale; });
  }
}

void Residual::keep_last_tokens(size_t count) {
  if (count < token_count) std::copy(row(token_count - count), row(token_count), row(0));
  token_count = count;
}

}  // namespace bramble
