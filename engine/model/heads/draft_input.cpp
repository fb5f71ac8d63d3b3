#include "engine/model/heads/draft_input.h"

#include <algorithm>
#include <utility>

#include "engine/model/norm.h"

namespace bramble {

DraftInput::DraftInput(const Node& node, const Weights& weights)
    : node_(node),
      width_(node.spec().width),
      embedding_norm_(weights.vector(of_draft_head(node.spec(), Role::draft_embedding_norm))),
      state_norm_(weights.vector(of_draft_head(node.spec(), Role::draft_state_norm))),
      projection_(weights.matrix(of_draft_head(node.spec(), Role::draft_projection))),
      last_states_(1, width_, Slice(),
                   [this](size_t sequence, size_t length) {
                     if (tentative_position_) {
                       remember(sequence, length - *std::exchange(tentative_position_, std::nullopt));
                     }
                   }),
      states_((1 + node.config.batch_size) * width_),
      joined_(node.config.batch_size * 2 * width_),
      input_(node, Activation::Norm::none) {
  input_.reserve({2 * width_});
}

void DraftInput::recall(size_t sequence) {
  std::copy_n(last_states_.open(sequence).data<float>(), width_, state_row(0));
}

void DraftInput::remember(size_t sequence, size_t tokens) {
  std::copy_n(state_row(tokens), width_, last_states_.open(sequence).data<float>());
}

void DraftInput::follow_model(const Batch& batch, const Activation& normed) {
  recall(batch.sequence);
  for (size_t token = 0; token < batch.tokens; ++token) normed.read(token, state_row(token + 1));
  if (batch.is_tentative) {
    tentative_position_ = batch.position;
  } else {
    remember(batch.sequence, batch.tokens);
  }
}

void DraftInput::project(size_t tokens, const EmbeddingRows& embeddings, Residual& residual) {
  input_.begin({.columns = 2 * width_, .readers = readers_of({projection_}), .is_local = true}, tokens);
  input_.write_rows([&](size_t token) {
    const std::span joined(&joined_[token * 2 * width_], 2 * width_);
    std::copy_n(state_row(token), width_,
                std::ranges::copy(embeddings.columns(token, {0, width_}), joined.begin()).out);
    apply_norm(node_, joined.first(width_), embedding_norm_);
    apply_norm(node_, joined.last(width_), state_norm_);
    input_.write(token, 0, joined);
  });
  residual.start(tokens, embeddings);
  node_.pool.for_each(projection_.strips(), [&](size_t strip) {
    StripOutput out;
    input_.multiply(projection_, strip, out);
    for (size_t token = 0; token < tokens; ++token) {
      std::ranges::copy(out.rows[token], residual.at(token, projection_.rows.begin + strip * strip_rows));
    }
  });
  node_.profile.lap(Activity::embedding);
}

}  // namespace bramble
