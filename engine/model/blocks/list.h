// Every kind of block. Each has an overload of these functions in its own file, chosen by its spec.
#pragma once

#include "engine/model/blocks/block.h"
#include "engine/model/state/state_shape.h"

namespace bramble {

std::unique_ptr<Block> make_block(const AttentionSpec& spec, const BlockParts& parts);
BlockCost cost_of(const AttentionSpec& spec, const Slice& slice, size_t batch_size);
StateShape state_shape_of(const AttentionSpec& spec);

std::unique_ptr<Block> make_block(const DeltaNetSpec& spec, const BlockParts& parts);
BlockCost cost_of(const DeltaNetSpec& spec, const Slice& slice, size_t batch_size);
StateShape state_shape_of(const DeltaNetSpec& spec);

std::unique_ptr<Block> make_block(const ShortConvSpec& spec, const BlockParts& parts);
BlockCost cost_of(const ShortConvSpec& spec, const Slice& slice, size_t batch_size);
StateShape state_shape_of(const ShortConvSpec& spec);

std::unique_ptr<Block> make_block(const MlpSpec& spec, const BlockParts& parts);
BlockCost cost_of(const MlpSpec& spec, const Slice& slice, size_t batch_size);

std::unique_ptr<Block> make_block(const ExpertsSpec& spec, const BlockParts& parts);
BlockCost cost_of(const ExpertsSpec& spec, const Slice& slice, size_t batch_size);

std::unique_ptr<Block> make_block(const BranchesSpec& spec, const BlockParts& parts);
BlockCost cost_of(const BranchesSpec& spec, const Slice& slice, size_t batch_size);

template <class... Specs>
std::unique_ptr<Block> make_block(const std::variant<Specs...>& spec, const BlockParts& parts) {
  return std::visit([&](const auto& kind) { return make_block(kind, parts); }, spec);
}

template <class... Specs>
BlockCost cost_of(const std::variant<Specs...>& spec, const Slice& slice, size_t batch_size) {
  return std::visit([&](const auto& kind) { return cost_of(kind, slice, batch_size); }, spec);
}

}  // namespace bramble
