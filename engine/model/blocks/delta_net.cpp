// A gated delta net. A head here is a key head with the value heads that use it.
#include <algorithm>
#include <cmath>

#include "engine/kernels/portable_math.h"
#include "engine/model/blocks/list.h"
#include "engine/model/blocks/recurrent.h"
#include "engine/model/norm.h"

namespace bramble {
namespace {

// The sizes of a head. Its state has, for each strip of queries, keys and values in turn, the convolution's
// history, and after that of a strip of values, its columns of the matrix: [key_size][32].
struct DeltaHead {
  explicit DeltaHead(const DeltaNetSpec& spec)
      : value_heads(spec.value_heads / spec.key_heads),
        values(value_heads * spec.value_size),
        state_floats((2 * spec.key_size + values) * (spec.taps - 1) + spec.key_size * values) {}

  size_t value_heads;
  size_t values;
  size_t state_floats;
};

float decay_of(float alpha, float log_decay_per_step) {
  if (!std::isfinite(alpha)) return NAN;
  const double softplus = std::max(alpha, 0.0F) + portable_log(1 + portable_exp(-std::abs(alpha)));
  const double exponent = log_decay_per_step * softplus;
  // Zero keeps slow subnormals out of the state.
  return exponent < -60 ? 0 : static_cast<float>(portable_exp(std::min(exponent, 0.0)));
}

class DeltaNet final : public RecurrentBlock {
 public:
  DeltaNet(const DeltaNetSpec& spec, const BlockParts& parts);

 private:
  using HeadRun = float[recurrent_run * max_head_size];  // [token][a head's size]

  void advance(size_t own_head, const Run& run, float* state) const override;
  void read_strip(const Run& run, size_t column, size_t channel, float*& state, StripRun& out) const;
  void read_unit_vectors(const Run& run, size_t column, size_t channel, float length, float*& state,
                         HeadRun& out) const;
  void write_output(const Run& run, size_t gate_column, size_t inner_column, HeadRun& outputs) const;

  const DeltaNetSpec spec_;
  const DeltaHead head_;
  std::span<const float> taps_, step_bias_, decay_, norm_;
  size_t queries_, keys_, values_ = 0, gates_ = 0, alpha_ = 0, beta_ = 0;  // columns of the projection
};

DeltaNet::DeltaNet(const DeltaNetSpec& spec, const BlockParts& parts)
    : RecurrentBlock({.columns = spec.value_heads * spec.value_size,
                      .unit = DeltaHead(spec).values,
                      .readers = parts.readers(Exchange::mixer_inner),
                      .run = spec.value_size},
                     DeltaHead(spec).state_floats, parts.matrix(Role::delta_output), parts),
      spec_(spec),
      head_(spec),
      taps_(parts.vector(Role::delta_taps)),
      step_bias_(parts.vector(Role::delta_step_bias)),
      decay_(parts.vector(Role::delta_decay)),
      norm_(parts.vector(Role::delta_norm)),
      queries_(projection.add(parts.matrix(Role::delta_query))),
      keys_(projection.add(parts.matrix(Role::delta_key))) {
  for (const auto& [role, column] : {std::pair{Role::delta_value, &values_}, {Role::delta_gate, &gates_}}) {
    *column = projection.columns();
    for (uint32_t part = 0; part < head_.value_heads; ++part) projection.add(parts.matrix(role, part));
  }
  alpha_ = projection.add(parts.matrix(Role::delta_alpha));
  beta_ = projection.add(parts.matrix(Role::delta_beta));
}

// 32 columns of the projection, through the convolution and SiLU. It moves `state` past their history.
void DeltaNet::read_strip(const Run& run, size_t column, size_t channel, float*& state, StripRun& out) const {
  static constexpr auto ones = [] {
    std::array<float, recurrent_run * strip_rows> all{};
    all.fill(1);
    return all;
  }();
  for (size_t token = 0; token < run.tokens; ++token) {
    std::copy_n(run.row(token) + column, strip_rows, out[token]);
  }
  convolve(&taps_[channel * spec_.taps], spec_.taps, state, run.tokens, out);
  state += (spec_.taps - 1) * strip_rows;
  node.kernels.apply_gate(Gating::silu, &out[0][0], ones.data(), run.tokens * strip_rows);
}

// A head's queries or keys, scaled to the given length.
void DeltaNet::read_unit_vectors(const Run& run, size_t column, size_t channel, float length, float*& state,
                                 HeadRun& out) const {
  const size_t size = spec_.key_size;
  for (size_t i = 0; i < size; i += strip_rows) {
    alignas(64) StripRun strip;
    read_strip(run, column + i, channel + i, state, strip);
    for (size_t token = 0; token < run.tokens; ++token) {
      std::ranges::copy(strip[token], out + token * size + i);
    }
  }
  for (size_t token = 0; token < run.tokens; ++token) {
    const std::span vector(out + token * size, size);
    const float factor = length / std::sqrt(sum_of_squares(node.kernels, vector) + 1e-6F);
    for (float& value : vector) value *= factor;
  }
}

void DeltaNet::advance(size_t own_head, const Run& run, float* state) const {
  const size_t head = own_heads.begin + own_head;
  const size_t key_size = spec_.key_size;
  const size_t value_size = spec_.value_size;
  const size_t all_keys = spec_.key_heads * key_size;
  alignas(64) HeadRun queries, keys, outputs;
  const float query_length = 1 / std::sqrt(static_cast<float>(key_size));
  read_unit_vectors(run, queries_ + own_head * key_size, head * key_size, query_length, state, queries);
  read_unit_vectors(run, keys_ + own_head * key_size, all_keys + head * key_size, 1, state, keys);

  for (size_t part = 0; part < head_.value_heads; ++part) {
    const size_t value_head = part * spec_.key_heads + head;
    const size_t column = (part * own_heads.size() + own_head) * value_size;
    DeltaToken tokens[recurrent_run];
    for (size_t token = 0; token < run.tokens; ++token) {
      const float* row = run.row(token) + value_head;
      tokens[token] = {queries + token * key_size, keys + token * key_size,
                       decay_of(row[alpha_] + step_bias_[value_head], decay_[value_head]),
                       static_cast<float>(1 / (1 + portable_exp(-row[beta_])))};
    }
    for (size_t i = 0; i < value_size; i += strip_rows) {
      alignas(64) StripRun strip;
      read_strip(run, values_ + column + i, 2 * all_keys + value_head * value_size + i, state, strip);
      node.kernels.delta_rule(state, key_size, tokens, run.tokens, &strip[0][0]);
      state += key_size * strip_rows;
      for (size_t token = run.first_output; token < run.tokens; ++token) {
        std::ranges::copy(strip[token], outputs + token * value_size + i);
      }
    }
    write_output(run, gates_ + column, head * head_.values + part * value_size, outputs);
  }
}

// One value head's: RMSNorm(output) * SiLU(gate).
void DeltaNet::write_output(const Run& run, size_t gate_column, size_t inner_column, HeadRun& outputs) const {
  const size_t size = spec_.value_size;
  for (size_t token = run.first_output; token < run.tokens; ++token) {
    alignas(64) float gated[max_head_size];
    std::copy_n(run.row(token) + gate_column, size, gated);
    apply_norm(node, {outputs + token * size, size}, norm_);
    node.kernels.apply_gate(Gating::silu, gated, outputs + token * size, size);
    run.write(token, inner_column, {gated, size});
  }
}

}  // namespace

std::unique_ptr<Block> make_block(const DeltaNetSpec& spec, const BlockParts& parts) {
  return std::make_unique<DeltaNet>(spec, parts);
}

BlockCost cost_of(const DeltaNetSpec& spec, const Slice& slice, size_t /*batch_size*/) {
  const DeltaHead head(spec);
  const size_t own = slice.of(spec.key_heads, 1).size();
  const size_t projected = 2 * (own * (spec.key_size + head.values) + round_up(spec.value_heads, strip_rows));
  return RecurrentBlock::cost(spec.key_heads, head.values, head.state_floats, projected, slice);
}

StateShape state_shape_of(const DeltaNetSpec& spec) {
  return {.heads = spec.key_heads, .recurrent_bytes = DeltaHead(spec).state_floats * sizeof(float)};
}

}  // namespace bramble
