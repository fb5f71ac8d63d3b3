#include "engine/model/encoder/encoder.h"

#include <algorithm>
#include <numeric>

#include "engine/model/blocks/mlp.h"
#include "engine/model/blocks/projection.h"
#include "engine/model/heads/pooling.h"

namespace bramble {
namespace {

ActivationForm local_form(size_t columns, const Readers& readers, size_t unit = strip_rows) {
  return {.columns = columns, .unit = unit, .readers = readers, .is_local = true};
}

size_t widest_inner(const ModelSpec& spec) {
  const auto& attention = std::get<AttentionSpec>(spec.layers[0].mixer);
  return std::max(attention.heads * attention.head_size,
                  std::get<MlpSpec>(spec.layers[0].feed_forward).width);
}

// Returns false as soon as `go_on` does.
template <class Work>
bool for_each_batch(std::span<const uint32_t> rows, const std::function<bool()>& go_on, const Work& work) {
  for (size_t first = 0; first < rows.size(); first += encoder_batch_size) {
    if (go_on && !go_on()) return false;
    work(rows.subspan(first, std::min(encoder_batch_size, rows.size() - first)));
  }
  return true;
}

}  // namespace

size_t Encoder::bytes_needed(const ModelDescription& model) {
  const ModelSpec& spec = model.spec;
  size_t bytes = FullAttention::bytes_needed(spec) + Pack::max_rows(spec) * spec.width * sizeof(float);
  for (const size_t columns : {spec.width, widest_inner(spec)}) {
    bytes += encoder_batch_size * (Activation::float_stride(columns) * sizeof(float) +
                                   Activation::block_stride(columns) * sizeof(InputBlock));
  }
  for (const TensorSpec& tensor : tensors_of(spec)) {
    if (tensor.split.kind == Split::Kind::in_file) bytes += RowTable::bytes_held(model.tensors.at(tensor.id));
  }
  return bytes;
}

Encoder::Encoder(const Node& node, const Weights& weights, const ModelDescription& model)
    : node_(node),
      weights_(weights),
      width_(node.spec().width),
      tokens_(model.tensors.at({Role::embedding})),
      types_(model.tensors.at({Role::type_embedding})),
      attention_(node, weights),
      residual_(Pack::max_rows(node.spec()) * width_ * sizeof(float)),
      input_(node, Activation::Norm::none),
      inner_(node, Activation::Norm::none) {
  if (node.spec().encoder->learned_positions) {
    positions_.emplace(model.tensors.at({Role::position_embedding}));
  }
  input_.reserve({width_});
  inner_.reserve({widest_inner(node.spec())});
}

bool Encoder::run(const Pack& pack, std::span<float> out, const std::function<bool()>& go_on) {
  const ModelSpec& spec = node_.spec();
  std::vector<uint32_t> all(pack.rows().size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<uint32_t> pooled;  // the only rows that need the last layer's output
  for (const Pack::Member& member : pack.members()) {
    const Range positions = pooled_positions(spec.pooling.method, member.rows.size());
    std::copy_n(&all[member.rows.begin + positions.begin], positions.size(), std::back_inserter(pooled));
  }

  embed(pack);
  attention_.begin(pack);
  for (uint32_t layer = 0; layer < spec.layers.size(); ++layer) {
    const auto project = [&](Rows rows) {
      take_input(rows, weights_.readers(layer, Exchange::mixer_input));
      attention_.project(layer, rows, input_);
    };
    const auto finish = [&](Rows rows) { finish_layer(layer, rows); };
    const bool is_last = layer + 1 == spec.layers.size();
    if (!for_each_batch(all, go_on, project) || !for_each_batch(is_last ? pooled : all, go_on, finish)) {
      return false;
    }
  }

  if (spec.pooling.method == Pooling::rank) {
    score(pooled, out);
    return true;
  }
  node_.pool.for_each(pack.members().size(), [&](size_t i) {
    const Range rows = pack.members()[i].rows;
    const Range positions = pooled_positions(spec.pooling.method, rows.size());
    const std::span mean = out.subspan(i * width_, width_);
    std::ranges::fill(mean, 0.0F);
    add_to_mean({state(rows.begin + positions.begin), positions.size() * width_}, positions.size(), mean);
  });
  return true;
}

void Encoder::embed(const Pack& pack) {
  const float* weights = weights_.vector({Role::embedding_norm}).data();
  const float* biases = weights_.vector({Role::embedding_norm_bias}).data();
  node_.pool.for_each(pack.members().size(), [&](size_t member) {
    std::vector<float> term(width_);
    const Range rows = pack.members()[member].rows;
    for (size_t index = rows.begin; index < rows.end; ++index) {
      const Pack::Row& row = pack.rows()[index];
      float* sum = state(index);
      const auto add = [&](const RowTable& table, size_t entry) {
        table.read(entry, term);
        std::ranges::transform(term, std::span(sum, width_), sum, std::plus());
      };
      tokens_.read(static_cast<size_t>(row.token), {sum, width_});
      add(types_, row.type);
      if (positions_) add(*positions_, row.position);
      node_.kernels.layer_norm(sum, width_, weights, biases, node_.spec().norm_epsilon);
      node_.pool.pulse().beat();
    }
  });
}

// All of a layer that follows the projection to queries, keys and values.
void Encoder::finish_layer(uint32_t layer, Rows rows) {
  using enum Role;
  const auto& attention = std::get<AttentionSpec>(node_.spec().layers[layer].mixer);
  inner_.begin(local_form(attention.heads * attention.head_size,
                          weights_.readers(layer, Exchange::mixer_inner), attention.head_size),
               rows.size());
  attention_.attend(rows, inner_);
  inner_.write_rows([](size_t /*row*/) {});  // quantises the heads that end inside a block
  add_and_norm(layer, rows, attention_output, attention_output_bias, mixer_post_norm, mixer_post_norm_bias);

  take_input(rows, weights_.readers(layer, Exchange::feed_forward_input));
  expand_mlp(layer);
  add_and_norm(layer, rows, down, down_bias, feed_forward_post_norm, feed_forward_post_norm_bias);
}

void Encoder::take_input(Rows rows, const Readers& readers) {
  input_.begin(local_form(width_, readers), rows.size());
  input_.write_rows([&](size_t i) { input_.write(i, 0, {state(rows[i]), width_}); });
}

void Encoder::expand_mlp(uint32_t layer) {
  const BlockParts parts{node_, weights_, workspace_, layer};
  const Matrix& up = parts.matrix(Role::up);
  const size_t rows = input_.rows();
  inner_.begin(local_form(up.rows.size(), parts.readers(Exchange::feed_forward_inner)), rows);
  if (node_.spec().encoder->gated_mlp) {
    return MlpWeights(parts, Gating::silu, 0).expand(node_, {0, up.strips()}, input_, inner_);
  }
  const std::span<const float> bias = parts.vector(Role::up_bias);
  node_.pool.for_each(up.strips(), [&](size_t strip) {
    StripOutput out;
    input_.multiply(up, strip, out);
    add_bias(bias, up, strip, rows, out);
    node_.kernels.gelu(&out.rows[0][0], rows * strip_rows);
    for (size_t i = 0; i < rows; ++i) inner_.write(i, strip * strip_rows, out.rows[i]);
  });
}

// residual = LayerNorm(residual + matrix * inner + bias)
void Encoder::add_and_norm(uint32_t layer, Rows rows, Role matrix, Role bias, Role norm, Role norm_bias) {
  const BlockParts parts{node_, weights_, workspace_, layer};
  const Matrix& last = parts.matrix(matrix);
  const std::span<const float> last_bias = parts.vector(bias);
  node_.pool.for_each(last.strips(), [&](size_t strip) {
    StripOutput out;
    inner_.multiply(last, strip, out);
    add_bias(last_bias, last, strip, rows.size(), out);
    for (size_t i = 0; i < rows.size(); ++i) {
      float* sum = state(rows[i]) + strip * strip_rows;
      for (size_t j = 0; j < strip_rows; ++j) sum[j] += out.rows[i][j];
    }
  });
  const float* weights = parts.vector(norm).data();
  const float* biases = parts.vector(norm_bias).data();
  node_.pool.for_each(rows.size(), [&](size_t i) {
    node_.kernels.layer_norm(state(rows[i]), width_, weights, biases, node_.spec().norm_epsilon);
  });
}

// score . tanh(pooler * state + its bias) + its bias
void Encoder::score(Rows rows, std::span<float> out) {
  const Matrix& pooler = weights_.matrix({Role::pooler});
  take_input(rows, weights_.readers(0, Exchange::head_input));
  node_.pool.for_each(pooler.strips(), [&](size_t strip) {
    StripOutput pooled;
    input_.multiply(pooler, strip, pooled);
    add_bias(weights_.vector({Role::pooler_bias}), pooler, strip, rows.size(), pooled);
    node_.kernels.soft_cap(&pooled.rows[0][0], rows.size() * strip_rows, 1);
    for (size_t i = 0; i < rows.size(); ++i) {
      std::ranges::copy(pooled.rows[i], state(rows[i]) + strip * strip_rows);
    }
  });
  const std::span<const float> weights = weights_.vector({Role::score});
  for (size_t i = 0; i < rows.size(); ++i) {
    out[i] = std::inner_product(weights.begin(), weights.end(), state(rows[i]),
                                weights_.vector({Role::score_bias})[0]);
  }
}

}  // namespace bramble
