// Places in one head's cache, in bytes. See kernels/kv_head.h. The shader's arguments have `size` and
// `capacity`.

layout(constant_id = 3) const bool is_q8 = false;

const uint max_head_size = 512;
const uint key_group_bytes = 2 * panel_rows + 8 * line_bytes;

uint head_blocks() {
  return divide_up(size, block_size);
}

// For each position.
uint key_bytes() {
  return is_q8 ? head_blocks() * key_group_bytes / panel_rows : 2 * size;
}

uint value_bytes() {
  return head_blocks() * block_size * (is_q8 ? 1 : 2);
}

Words head_in(uint64_t all_heads, uint head) {
  return Words(all_heads + uint64_t(head * capacity) * (key_bytes() + value_bytes() + (is_q8 ? 4 : 0)));
}

uint key_scale_place(uint slot, uint block) {
  return slot / panel_rows * panel_rows * key_bytes() + block * key_group_bytes + slot % panel_rows * 2;
}

uint key_place(uint slot, uint i) {
  if (!is_q8) return slot / strip_rows * strip_rows * key_bytes() + (i * strip_rows + slot % strip_rows) * 2;
  const uint lines = key_scale_place(slot - slot % panel_rows, i / block_size) + 2 * panel_rows;
  return lines + i % block_size / 4 * line_bytes + slot % panel_rows * 4 + i % 4;
}

uint value_place(uint slot, uint i) {
  const uint strip = i / strip_rows * strip_rows * capacity;
  const uint channel = i % strip_rows;
  return capacity * key_bytes() + (is_q8 ? strip + (slot / 4 * strip_rows + channel) * 4 + slot % 4
                                         : (strip + slot * strip_rows + channel) * 2);
}

uint value_scale_place(uint slot) {
  return capacity * (key_bytes() + value_bytes()) + 4 * slot;
}
