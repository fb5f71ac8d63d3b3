// The forward pass of a BERT-style encoder, whole on one node.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "engine/model/encoder/full_attention.h"
#include "engine/model/encoder/row_table.h"

namespace bramble {

class Encoder {
 public:
  // `node` is a group of one, with a batch size of encoder_batch_size. It and `weights` must outlive this.
  // Reads the small embeddings from `model`. Throws ReadError or OutOfMemory.
  Encoder(const Node& node, const Weights& weights, const ModelDescription& model);

  // Besides the Weights.
  static size_t bytes_needed(const ModelDescription& model);

  // Fills `out` with a pooled vector or a score for each of the pack's passages. Returns false at once if
  // `go_on` does, which it asks before each batch. Throws ReadError.
  bool run(const Pack& pack, std::span<float> out, const std::function<bool()>& go_on);

 private:
  using Rows = std::span<const uint32_t>;  // of the pack; at most a batch

  float* state(size_t row) const { return residual_.data<float>() + row * width_; }
  void embed(const Pack& pack);
  void finish_layer(uint32_t layer, Rows rows);
  void take_input(Rows rows, const Readers& readers);
  void expand_mlp(uint32_t layer);
  void add_and_norm(uint32_t layer, Rows rows, Role matrix, Role bias, Role norm, Role norm_bias);
  void score(Rows rows, std::span<float> out);

  const Node& node_;
  const Weights& weights_;
  const size_t width_;
  RowTable tokens_;
  RowTable types_;
  std::optional<RowTable> positions_;
  FullAttention attention_;
  Pages residual_;  // [Pack::max_rows][width]
  Activation input_;
  Activation inner_;
  Workspace workspace_;
};

}  // namespace bramble
