// Vector types and the operations that the compiler can map to any instruction set by itself.
//
// Each kernel is written once, over a struct `Isa` that derives from Lanes and adds what needs intrinsics:
//
//   registers                     how many vector registers there are
//   fma, load_f16, load_int8      on Floats and Ints
//   high_nibbles, look_up         on the bytes of Words
//   Dot<Bits, Quads>              sums of code times input over 4 or 8 quads, one row per lane; it adds a
//                                 correction, given to both `start` and `finish`, where that is cheaper
//   float_tile_tokens, tile_tokens, tile_vectors(layout, tokens)   how much of a product stays in registers
//
// Everything here has internal linkage and calls no inline function of the standard library. The linker keeps
// one copy of a shared inline function, and if it chose this one, a Pi 4 would meet a Pi 5's instructions.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace bramble {
namespace {

template <class T, size_t Count>
struct VectorType {
  // GCC drops the attribute from a dependent alias declaration.
  typedef T Type __attribute__((vector_size(sizeof(T) * Count)));  // NOLINT(modernize-use-using)
};
template <class T, size_t Count>
using Vector = typename VectorType<T, Count>::Type;

template <size_t Value>
struct Index {
  static constexpr size_t value = Value;
};

// Flattened level by level: left to the end, GCC keeps the nested closures, and all they refer to, in memory.
// It optimises the whole body again at each level, so the levels are kept few.
template <class Sequence>
struct Loops;
template <size_t... I>
struct Loops<std::index_sequence<I...>> {
  struct Unrolled {
    template <class Body>
    [[gnu::flatten]] void operator()(const Body& body) const {
      (body(Index<I>{}), ...);
    }
  };
  template <size_t Width>
  struct Grid {
    template <class Body>
    [[gnu::flatten]] void operator()(const Body& body) const {
      (body(I % Width, I / Width), ...);
    }
  };
};

// body(Index<0>{}), body(Index<1>{}) and so on.
template <size_t Count>
constexpr typename Loops<std::make_index_sequence<Count>>::Unrolled unrolled{};

// body(x, y) for every x below Width and y below Height, x first. Unrolled too, but instantiated only once.
template <size_t Width, size_t Height>
constexpr typename Loops<std::make_index_sequence<Width * Height>>::template Grid<Width> unrolled_grid{};

// Covers `tokens` with tiles of Most, then 4, then what is left: body(first token, Index<tile size>{}).
template <size_t Most, class Body>
void for_each_tile(size_t tokens, const Body& body) {
  size_t first = 0;
  for (; first + Most <= tokens; first += Most) body(first, Index<Most>{});
  constexpr size_t largest_rest = Most > 4 ? 4 : Most - 1;
  unrolled<largest_rest>([&](auto step) {
    constexpr size_t size = largest_rest - step.value;
    for (; first + size <= tokens; first += size) body(first, Index<size>{});
  });
}

template <class T>
T load_as(const void* memory) {
  T value;
  __builtin_memcpy(&value, memory, sizeof value);
  return value;
}

template <class T>
void store(void* memory, T value) {
  __builtin_memcpy(memory, &value, sizeof value);
}

template <class To, class From>
To bits_as(From value) {
  return __builtin_bit_cast(To, value);
}

template <class T>
constexpr T larger(T a, T b) {
  return a > b ? a : b;
}

template <class T>
constexpr T smaller(T a, T b) {
  return a < b ? a : b;
}

// Combines lane i with lane i + half until one is left.
template <class V, class Combine>
auto fold_lanes(V vector, const Combine& combine) {
  constexpr size_t half = sizeof vector / sizeof vector[0] / 2;
  if constexpr (half == 0) {
    return vector[0];
  } else {
    return [&]<size_t... I>(std::index_sequence<I...>) {
      using Half = Vector<std::remove_cvref_t<decltype(vector[0])>, half>;
      return fold_lanes(combine(Half{vector[I]...}, Half{vector[I + half]...}), combine);
    }(std::make_index_sequence<half>{});
  }
}

// The same tree of operations for any vector width, as if the array were one vector.
template <class V, size_t Count, class Combine>
auto fold(V (&vectors)[Count], const Combine& combine) {
  for (size_t half = Count / 2; half > 0; half /= 2) {
    for (size_t i = 0; i < half; ++i) vectors[i] = combine(vectors[i], vectors[i + half]);
  }
  return fold_lanes(vectors[0], combine);
}

constexpr auto add = [](auto a, auto b) { return a + b; };
constexpr auto keep_larger = [](auto a, auto b) { return larger(a, b); };

template <size_t Count>
struct Lanes {
  static constexpr size_t lanes = Count;
  using Floats = Vector<float, Count>;
  using Ints = Vector<int32_t, Count>;
  using Words = Vector<uint32_t, Count>;

  // Bytes ahead of the weights being read. Measured on a Zen 3.
  static constexpr size_t prefetch_distance = 2048;
  // Whether its CPUs read several streams faster than one.
  static constexpr bool prefers_streams = false;
  // Whether the set has join_nibbles.
  static constexpr bool joins_nibbles = false;
  // A batch of this many tokens repays unpacking the weights to memory first; 0 if none does.
  static constexpr size_t unpack_from_tokens = 0;
  // Whether a Dot is faster for codes of fewer bits.
  static constexpr bool sums_in_16_bits = false;
  // Whether a Dot takes codes of fewer than 8 bits as unsigned only.
  static constexpr bool needs_unsigned_codes = false;
  // How many quads one step of a Dot takes.
  static constexpr size_t dot_quads = 1;

  static Floats load(const void* memory) { return load_as<Floats>(memory); }
  static Floats splat(float value) { return value - Floats{}; }
  static Ints splat(int32_t value) { return value + Ints{}; }
  static Floats to_floats(Ints values) { return __builtin_convertvector(values, Floats); }
  // For magnitudes below 2^22.
  static Floats small_to_floats(Ints values) { return to_floats(values); }
  static Floats times(Floats values, float factor) { return values * factor; }
  static Words high_nibbles(Words bytes) { return (bytes >> 4) & 0x0F0F0F0FU; }
  static Floats load_bf16(const void* memory) {
    return bits_as<Floats>(__builtin_convertvector(load_as<Vector<uint16_t, Count>>(memory), Words) << 16);
  }
  // Of the 32 lanes of a block.
  static void store_low_bytes(int8_t* bytes, const Ints (&vectors)[32 / Count]) {
    for (const Ints& vector : vectors) {
      store(bytes, __builtin_convertvector(vector, Vector<int8_t, Count>));
      bytes += Count;
    }
  }
};

// a * b + c with one rounding, by lane if the set can.
template <class Isa, class Floats, class Factor>
Floats fma_by(Floats a, Factor b, Floats c) {
  if constexpr (requires { Isa::fma_by_lane(a, b, c); }) {
    return Isa::fma_by_lane(a, b, c);
  } else {
    return Isa::fma(a, Isa::splat(b), c);
  }
}

// What to prefetch for `place`, which is `done` bytes into the first of a strip's two halves. Each half runs
// on into the same one of the next strip.
template <class Isa>
const std::byte* ahead_in_two_streams(const std::byte* place, size_t done, size_t half_bytes) {
  constexpr size_t distance = Isa::prefetch_distance / 2;
  return place + distance + (done + distance < half_bytes ? 0 : half_bytes);
}

// How many products of a code and an input, taken in pairs, fit in 16 bits.
template <int Bits, size_t Quads>
constexpr size_t quads_in_16_bits = Bits == 8 ? 1 : (128U >> Bits < Quads ? 128U >> Bits : Quads);

}  // namespace
}  // namespace bramble
