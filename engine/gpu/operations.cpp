#include "engine/gpu/operations.h"

#include <algorithm>
#include <cstring>

#include "engine/kernels/multiples.h"
#include "engine/kernels/repack.h"

namespace bramble::gpu {
namespace {

// As in the shaders.
constexpr size_t tile_items = 16;
constexpr size_t tile_rows = 128;
constexpr size_t items_per_thread = 8;
constexpr size_t input_columns_per_group = 128;
constexpr size_t queries_per_group = 4;
constexpr size_t logits_per_group = 256;

// With fewer items for each matrix, a tile would be mostly gaps.
constexpr size_t least_items_for_tiles = 5;

// Rough costs beside a multiply-add of bytes, for Device::count_work.
constexpr double work_of_float = 4;
constexpr double work_of_read_byte = 8;

Program quantized_program(const Shader& shader, WeightType type) {
  const Layout layout = layout_of(type);
  const auto word = [](auto value) { return static_cast<uint32_t>(value); };
  Program program{
      shader,
      {word(layout.bits), word(layout.low_bits()), word(layout.table_bits > 0 ? 0 : layout.offset),
       layout.minimum, word(layout.group_blocks), layout.half_blocks, layout.odd_sub_scales, layout.exponent,
       word(layout.header_bytes()), word(layout.sub_scale_bytes())}};
  const CodeTable table = code_table_of(type);
  std::memcpy(&program.constants[10], table.values, sizeof table.values);
  return program;
}

Program cache_program(const Shader& shader, const KvHeads& cache) {
  return {shader, {cache.type == KvType::q8}};
}

size_t items_per_tile(const Matrix& matrix, const Items& items) {
  if (items.choices != 0) return items.tiles != 0 ? tile_items : 1;
  if (items.count < least_items_for_tiles) return 1;
  return is_quantized(matrix.type) && items.count > tile_items ? 2 * tile_items : tile_items;
}

size_t most_tiles(size_t items, size_t experts) {
  return items / tile_items + experts;
}

}  // namespace

Input Input::carve(Carver& memory, size_t count) {
  return {memory.take(count * sizeof(float)), memory.take(count / block_size * sizeof(InputBlock))};
}

Input Input::from_row(size_t row, size_t columns) const {
  return {values + row * columns * sizeof(float), blocks + row * columns / block_size * sizeof(InputBlock),
          inverse_rms != 0 ? inverse_rms + row * sizeof(float) : 0};
}

void make_input(Device& device, Address source, size_t rows, size_t columns, Address weights,
                const Gate& gate, const Input& input) {
  const struct {
    Address source, weights, gated, values, blocks;
    Count columns, gated_stride;
    Gating gating;
  } arguments{source, weights, gate.values, input.values, input.blocks, columns, gate.stride, gate.gating};
  device.run({make_input_shader}, arguments, {divide_up(columns, input_columns_per_group), rows});
}

void inverse_rms(Device& device, Address source, size_t rows, const RmsParts& parts, float epsilon,
                 Address results) {
  const struct {
    Address source, results;
    Count size, stride;
    float epsilon;
  } arguments{source, results, parts.size, parts.stride, epsilon};
  device.run({inverse_rms_shader}, arguments, {parts.parts, rows});
}

void multiply(Device& device, const Matrix& matrix, const Input& input, const Items& items, Address outputs) {
  const bool is_float = !is_quantized(matrix.type);
  const size_t per_tile = items_per_tile(matrix, items);
  const struct {
    Address weights, biases, inputs, inverse_rms, outputs, choices, tiles;
    Count rows, columns, strip_bytes, items, items_per_input, items_per_tile;
    float unit;
  } arguments{matrix.strips,
              matrix.biases,
              is_float ? input.values : input.blocks,
              input.inverse_rms,
              outputs,
              items.choices,
              items.tiles,
              matrix.rows,
              matrix.columns,
              strip_bytes(matrix.type, matrix.columns),
              items.count,
              items.per_input,
              per_tile,
              code_table_of(matrix.type).unit};
  const auto run = [&](const Program& program, size_t rows_per_group) {
    const size_t tiles = items.tiles != 0 ? items.tile_count : divide_up(items.count, per_tile);
    device.run(program, arguments, {tiles, divide_up(matrix.rows, rows_per_group)});
  };
  if (is_float) {
    const Shader& shader = per_tile > 1 ? multiply_floats_tile_shader : multiply_floats_one_shader;
    run({shader, {static_cast<uint32_t>(matrix.type)}}, strip_rows);
  } else if (per_tile > 1) {
    Program program = quantized_program(multiply_tile_shader, matrix.type);
    program.constants.back() = Count(per_tile / items_per_thread).value;
    run(program, tile_rows);
  } else {
    run(quantized_program(multiply_one_shader, matrix.type), panel_rows);
  }
  const auto products = static_cast<double>(items.count * matrix.rows * matrix.columns);
  const auto bytes = static_cast<double>(divide_up(items.count, per_tile) *
                                         file_bytes(matrix.type, matrix.rows * matrix.columns));
  device.count_work(std::max(products * (is_float ? work_of_float : 1), bytes * work_of_read_byte));
}

void group_by_expert(Device& device, Items& items, size_t experts, Address tiles) {
  if (items.count < least_items_for_tiles * experts) return;
  items.tiles = tiles;
  items.tile_count = most_tiles(items.count, experts);
  const struct {
    Address choices, tiles;
    Count items, experts, tile_count;
  } arguments{items.choices, tiles, items.count, experts, items.tile_count};
  device.run({group_by_expert_shader}, arguments, {1});
}

size_t tile_bytes(size_t items, size_t experts) {
  return most_tiles(items, experts) * tile_items * sizeof(uint32_t);
}

void store_kv(Device& device, const KvHeads& cache, size_t position, size_t tokens, const Rotation& keys,
              Address values, Address value_inverse_rms) {
  const struct {
    Rotation keys;
    Address values, value_inverse_rms, cache;
    Count size, capacity, position;
  } arguments{keys, values, value_inverse_rms, cache.memory, cache.head_size, cache.capacity, position};
  device.run(cache_program(store_kv_shader, cache), arguments, {cache.heads, tokens});
}

size_t attention_bytes_per_token(size_t heads, size_t head_size, size_t positions) {
  return heads * divide_up(positions, attention_segment) * (head_size + 2) * sizeof(float);
}

void attend(Device& device, const KvHeads& cache, const Queries& queries, Address scratch,
            size_t scratch_bytes, const Input& results) {
  const size_t unseen =
      queries.window > 0 ? std::max(queries.position + 1, queries.window) - queries.window : 0;
  const size_t first_segment = unseen / attention_segment;
  const size_t positions = queries.position + queries.tokens - first_segment * attention_segment;
  const size_t segments = divide_up(positions, attention_segment);
  const size_t most_tokens =
      scratch_bytes / attention_bytes_per_token(queries.heads, cache.head_size, positions);
  const size_t columns = queries.heads * cache.head_size;
  const size_t sharing_heads = queries.heads / cache.heads;
  for (size_t first = 0; first < queries.tokens; first += most_tokens) {
    const size_t tokens = std::min(most_tokens, queries.tokens - first);
    const size_t done = first * columns * sizeof(float);
    const Input own = results.from_row(first, columns);
    const struct {
      Address cache, queries, parts, sinks, gates, results, result_blocks;
      Count size, capacity, heads, heads_per_kv_head, tokens, position, window, skips_first, first_segment,
          segments;
    } arguments{cache.memory,
                queries.values + done,
                scratch,
                queries.sinks,
                queries.gates != 0 ? queries.gates + 2 * done : 0,
                own.values,
                own.blocks,
                cache.head_size,
                cache.capacity,
                queries.heads,
                sharing_heads,
                tokens,
                queries.position + first,
                queries.window,
                queries.skips_first,
                first_segment,
                segments};
    device.run(cache_program(attend_shader, cache), arguments,
               {divide_up(tokens * sharing_heads, queries_per_group), segments, cache.heads});
    device.run({merge_segments_shader}, arguments, {divide_up(columns, input_columns_per_group), tokens});
    device.count_work(work_of_float * static_cast<double>(2 * tokens * columns * positions));
  }
}

void rotate(Device& device, const Rotation& rotation, size_t tokens, size_t heads, Address results) {
  const struct {
    Rotation rotation;
    Address results;
  } arguments{rotation, results};
  device.run({rotate_shader}, arguments, {heads, tokens});
}

void route(Device& device, const Routing& routing, size_t tokens) {
  device.run({route_shader}, routing, {tokens});
}

void sum_experts(Device& device, const ExpertSum& sum, size_t tokens, size_t width) {
  device.run({sum_experts_shader}, sum, {width / strip_rows, tokens});
}

void add(Device& device, const Addition& addition, size_t tokens, size_t width) {
  device.run({add_shader}, addition, {width / strip_rows, tokens});
}

void scale_logits(Device& device, const LogitScaling& scaling, size_t rows) {
  device.run({scale_logits_shader}, scaling, {divide_up(scaling.count.value, logits_per_group), rows});
}

}  // namespace bramble::gpu
