#include "engine/model/residual/embedding_rows.h"

#include <algorithm>

#include "engine/model/residual/residual.h"

namespace bramble {

EmbeddingRows::EmbeddingRows(const ModelSpec& spec, const Slice& slice, const Step& step)
    : tokens_(step.tokens) {
  const Range layers = slice.layers_of(spec);
  if (spec.has_draft_head && slice.is_last()) {
    columns_ = {0, spec.width};
  } else if (!step.is_guess() && layers.size() > 0 && (layers.begin == 0 || spec.layer_embedding_width > 0)) {
    columns_ = residual_columns(spec, slice);
    layer_columns_ =
        slice.of(layers.size(), 1).plus(layers.begin).times(spec.layer_embedding_width).plus(spec.width);
  }
}

void EmbeddingRows::pack(std::span<const float> all, std::span<std::byte> out) const {
  auto next = out.begin();
  for (size_t token = 0; token < tokens_; ++token) {
    for (const Range part : {columns_, layer_columns_}) {
      const auto values = all.subspan(token * (all.size() / tokens_) + part.begin, part.size());
      next = std::ranges::copy(std::as_bytes(values), next).out;
    }
  }
}

std::span<const float> EmbeddingRows::columns(size_t token, Range wanted) const {
  if (wanted.within(columns_) != wanted) return {};
  return {packed_ + token * stride() + (wanted.begin - columns_.begin), wanted.size()};
}

}  // namespace bramble
