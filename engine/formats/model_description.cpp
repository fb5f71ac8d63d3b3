#include "engine/formats/model_description.h"

#include <algorithm>
#include <span>
#include <vector>

#include "engine/formats/synthetic.h"
#include "engine/io/file.h"
#include "engine/kernels/convert.h"

namespace bramble {

void Tensor::read_rows(size_t first, size_t count, std::byte* out) const {
  if (!file) return synthetic_rows(*this, first, count, out);
  const uint64_t start = offset + file_bytes(stored_type, first * shape.columns);
  const size_t weights = count * shape.columns;
  if (type == stored_type) {
    return gather_rows ? gather_rows(first, count, out) : file->read(start, file_bytes(type, weights), out);
  }
  // Whole blocks of every type, and small enough for both buffers to stay in a Pi's L2 cache.
  const size_t step = gather_rows ? weights : std::min<size_t>(weights, 32768);
  std::vector<std::byte> stored(file_bytes(stored_type, step));
  std::vector<float> floats(step);
  for (size_t done = 0; done < weights; done += step) {
    const std::span values(floats.data(), std::min(step, weights - done));
    if (gather_rows) {
      gather_rows(first, count, stored.data());
    } else {
      file->read(start + file_bytes(stored_type, done), file_bytes(stored_type, values.size()),
                 stored.data());
    }
    dequantize(stored_type, stored.data(), values);
    quantize(type, values, out + file_bytes(type, done));
  }
}

}  // namespace bramble
