// Takes steps through the stages. A step without an output is left in flight, so that in prefill each stage
// works on another batch.
#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "engine/cluster/order.h"
#include "engine/model/transformer.h"

namespace bramble {

// Everything throws net::LinkError, or as Transformer::admit does.
class Pipeline {
 public:
  // Calls Transformer::forward.
  using Forward = std::function<std::span<const float>(const Step&, const Batch&, const EmbeddingRows&)>;

  Pipeline(const Node& node, Transformer& transformer, Forward forward);

  // On the root. `embeddings` is [tokens][ModelSpec::embedding_columns].
  std::span<const float> lead(const Order& order, std::span<const float> embeddings);
  bool is_empty() const { return waiting_.empty() && unconfirmed_ == 0; }
  // Completes the steps in flight. Any other order must wait for that.
  void drain() { advance(0, 0); }

  // On a worker that has received the order.
  void follow(const Step& step);

 private:
  // A step that the stages before the root's have been given.
  struct Waiting {
    Order order;
    Batch batch;
    std::vector<float> embeddings;
  };

  void post(const Order& order, std::span<const float> embeddings, bool to_earlier_stages);
  std::span<const float> run_own_stage(const Order& order, const Batch& batch,
                                       std::span<const float> embeddings);
  void advance(size_t most_waiting, size_t most_unconfirmed);
  std::span<std::byte> make_room_for(EmbeddingRows& rows);

  const Node node_;
  Transformer& transformer_;
  Forward forward_;
  const size_t earlier_stages_;  // than the root's. An idle root comes before all.
  const size_t later_stages_;
  const size_t confirmer_;  // the rank that tells the root of each step that has left the last stage
  std::deque<Waiting> waiting_;
  size_t unconfirmed_ = 0;
  Pages own_embeddings_;
};

}  // namespace bramble
