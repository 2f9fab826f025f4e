// From limbs to residues and back. Eight coefficients of `bits` bits fill `bits` bytes, so each
// lies at the same place in every such group, and is moved as the 16 bytes that start there.
#pragma once

#include "bigint/kernels/field.hpp"

namespace tilewright::TW_ISA {

using bigint::DoubleLimb;
using bigint::kBlockSize;
using bigint::kPieceBits;
using bigint::kPrimeCount;
using bigint::Limb;

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);

inline constexpr int kGroupSize = 8, kGroupVectors = kGroupSize / kResidueLanes;
/// The moves of a group reach up to this many bytes past its end.
inline constexpr Index kGroupOverrun = 8;
inline constexpr Index kMaxGroupBytes = bigint::kMaxCoefficientBits + kGroupOverrun;

/// The rows of a strip are too short and too far apart for the hardware's prefetcher. Empirical.
inline constexpr Index kPrefetchedWords = 256;

TW_INLINE Words fill_words(Word value) { return Access<Words>::fill(value); }

/// The bit of its first byte at which each coefficient of a group's vector starts.
TW_INLINE Words first_bits(int bits, int vector) {
  Words shifts{};
  TW_UNROLL for (int lane = 0; lane < kResidueLanes; ++lane) {
    shifts[lane] = (vector * kResidueLanes + lane) * bits % 8;
  }
  return shifts;
}

/// Reads the two pieces of each coefficient in one vector of a group, with arbitrary bits above.
#if defined(__AVX512BW__)
class GroupReader {
 public:
  static_assert(FieldReader::kSpanBytes == kMaxGroupBytes);

  TW_INLINE explicit GroupReader(int bits) : low_(0, bits), high_(kPieceBits, bits) {}
  TW_INLINE void read(const char* group, int /*vector*/, Words& low, Words& high) const {
    low = low_.read(group);
    high = high_.read(group);
  }

 private:
  FieldReader low_, high_;
};
#else
class GroupReader {
 public:
  TW_INLINE explicit GroupReader(int bits) : bits_(bits) {
    TW_UNROLL for (int v = 0; v < kGroupVectors; ++v) shifts_[v] = first_bits(bits, v);
  }
  TW_INLINE void read(const char* group, int vector, Words& low, Words& high) const {
    Words lower, upper;
    load_pairs(lower, upper, [&](int lane) TW_INLINE_LAMBDA {
      return group + ((vector * kResidueLanes + lane) * bits_ >> 3);
    });
    low = lower >> shifts_[vector];
    high = lower >> (shifts_[vector] + kPieceBits) | upper << (64 - kPieceBits - shifts_[vector]);
  }

 private:
  int bits_;
  Words shifts_[kGroupVectors];
};
#endif

/// Cuts blocks of coefficients into the two pieces that each is read as.
class PieceReader {
 public:
  static constexpr int kVectors = kBlockSize / kResidueLanes;

  TW_INLINE explicit PieceReader(const bigint::Operand& operand)
      : operand_(operand),
        groups_(operand.bits),
        high_mask_(fill_words((Word{1} << (operand.bits - kPieceBits)) - 1)) {}

  TW_INLINE void prefetch_block(Index first) const {
    const Index offset = first / kGroupSize * operand_.bits;
    TW_UNROLL for (Index i = 0; i < kMaxBlockBytes; i += kCacheLineBytes) {
      prefetch(operand_.limbs, offset + i);
    }
  }

  TW_INLINE void read_block(Index first, Residues (&lows)[kVectors],
                            Residues (&highs)[kVectors]) const {
    const int bits = operand_.bits;
    const Index offset = first / kGroupSize * bits, left = operand_.size * sizeof(Limb) - offset;
    const char* source = reinterpret_cast<const char*>(operand_.limbs);
    char padded[kMaxBlockBytes];
    if (left >= kMaxBlockBytes) {
      source += offset;
    } else {
      TW_UNROLL for (Index i = 0; i < kMaxBlockBytes; i += kVectorBytes) {
        store(padded + lesser(i, kMaxBlockBytes - kVectorBytes), Vec<Word>{});
      }
      if (left > 0) __builtin_memcpy(padded, source + offset, left);
      source = padded;
    }
    _Pragma("GCC unroll 4") for (int first_vector = 0; first_vector < kVectors;
                                 first_vector += kGroupVectors) {
      TW_UNROLL for (int v = 0; v < kGroupVectors; ++v) {
        Words low, high;
        groups_.read(source, v, low, high);
        lows[first_vector + v] = Field<>::from_words(low & ((Word{1} << kPieceBits) - 1));
        highs[first_vector + v] = Field<>::from_words(high & high_mask_);
      }
      source += bits;
    }
  }

 private:
  static constexpr Index kMaxBlockBytes =
      kBlockSize / kGroupSize * bigint::kMaxCoefficientBits + kGroupOverrun;

  bigint::Operand operand_;
  GroupReader groups_;
  Words high_mask_;
};

inline void split(const bigint::Operand& operand, const bigint::Runs& runs, const Prime* primes,
                  int count, Word* out, Index pitch) {
  const PieceReader reader(operand);
  const Index ahead = runs.rows > 1 ? ceil_div(kPrefetchedWords, runs.width) * runs.step : 0;
  for (Index row = 0; row < runs.rows; ++row) {
    for (Index column = 0; column < runs.width; column += kBlockSize, out += kBlockSize) {
      const Index first = runs.first + row * runs.step + column;
      if (ahead != 0) reader.prefetch_block(first + ahead);
      Residues lows[PieceReader::kVectors], highs[PieceReader::kVectors];
      reader.read_block(first, lows, highs);
      for (int i = 0; i < count; ++i) {
        const Field<> f(primes[i]);
        const auto weight = f.factor(f.fill(primes[i].piece_weight));
        _Pragma("GCC unroll 8") for (int v = 0; v < PieceReader::kVectors; ++v) {
          f.write(out + i * pitch + v * kResidueLanes, lows[v] + f.multiply(highs[v], weight));
        }
      }
    }
  }
}

/// Garner's digits of `count` coefficients. They are found one prime at a time, because each
/// depends on those before it and the CPU needs independent work meanwhile.
template <int kPrime = 0, Index kBatch>
TW_INLINE void find_digits(const bigint::Recombination& how, const Word* residues, Index pitch,
                           Index count, Word (&digits)[kPrimeCount][kBatch]) {
  const Field<> f(how.primes[kPrime]);
  Residues factors[kPrime + 1];
  TW_UNROLL for (int j = 0; j <= kPrime; ++j) factors[j] = f.fill(how.factors[kPrime][j]);
  for (Index i = 0; i < count; i += kResidueLanes) {
    const Residues residue = f.read(residues + kPrime * pitch + i);
    prefetch(residues + kPrime * pitch + i, 2 * kBatch * sizeof(Word));
    if constexpr (kPrime == 0) {
      f.write(digits[0] + i, f.digit(f.multiply(residue, f.factor(factors[0]))));
    } else {
      auto sum = f.modular_sum();
      f.add_product(sum, Field<>::kMontgomery ? f.digit(residue) : residue, factors[kPrime]);
      TW_UNROLL for (int j = 0; j < kPrime; ++j) {
        f.add_product(sum, f.read(digits[j] + i), factors[j]);
      }
      f.write(digits[kPrime] + i, f.digit(f.residue_of(sum)));
    }
  }
  if constexpr (kPrime + 1 < kPrimeCount)
    find_digits<kPrime + 1>(how, residues, pitch, count, digits);
}

/// Adds up coefficients, given as Garner's digits, and writes the sum's bits.
///
/// It works in base 2^(bits/2), where a coefficient has five places and starts two places above the
/// one before it. So each lane owns an even and an odd place, and gets the rest from its
/// neighbours.
class CoefficientAdder {
 public:
  TW_INLINE explicit CoefficientAdder(const bigint::Recombination& how)
      : cutter_(how.bits / 2),
        bits_(how.bits),
        half_(fill_words(how.bits / 2)),
        mask_(fill_words((Word{1} << how.bits / 2) - 1)) {
    TW_UNROLL for (int i = 1; i < kPrimeCount; ++i) {
      TW_UNROLL for (int j = 0; j <= i; ++j) places_[i][j] = cutter_.place(how.places[i][j]);
    }
    TW_UNROLL for (int v = 0; v < kGroupVectors; ++v) shifts_[v] = first_bits(bits_, v);
  }

  TW_INLINE void add_group(const Word* digits, Index pitch, char* out) {
    for (int v = 0; v < kGroupVectors; ++v) {
      Words places[kPrimeCount + 1];
      expand(digits + v * kResidueLanes, pitch, places);
      Words even = places[0] + pass_on(2, places[2] + pass_on(4, places[4]));
      Words odd = places[1] + pass_on(3, places[3]);
      propagate_carries(even, odd);

      const Words shift = shifts_[v];
      const Words lower =
          pass_on(1, odd) >> (half_ - shift) | even << shift | odd << (half_ + shift);
      store_pairs(lower, odd >> (64 - half_ - shift), [&](int lane) TW_INLINE_LAMBDA {
        return out + ((v * kResidueLanes + lane) * bits_ >> 3);
      });
    }
  }

 private:
  /// The places of each coefficient, before any carry. Only the last can be negative, by less than
  /// the first is positive.
  TW_INLINE void expand(const Word* digits, Index pitch, Words (&places)[kPrimeCount + 1]) const {
    places[0] = cutter_.to_words<Words>(Field<>::read(digits));
    TW_UNROLL for (int j = 0; j < kPrimeCount; ++j) {
      auto sum = cutter_.sum();
      TW_UNROLL for (int i = j > 1 ? j : 1; i < kPrimeCount; ++i) {
        Field<>::add_product(sum, Field<>::read(digits + i * pitch), places_[i][j]);
      }
      Words low;
      cutter_.cut(sum, places[j + 1], low);
      places[j] += low;
    }
  }

  /// Gives each lane its lower neighbour's value. `slot` keeps the last one for the next vector.
  TW_INLINE Words pass_on(int slot, Words value) {
    const Words result = shift_in(before_[slot], value);
    before_[slot] = value;
    return result;
  }

  /// One round nearly always does. A run of ones takes a round for each lane that it crosses.
  TW_INLINE void propagate_carries(Words& even, Words& odd) {
    odd += even >> half_;
    even = (even & mask_) + pass_on(0, odd >> half_);
    odd &= mask_;
    while (__builtin_expect(any_bit<kResidueLanes>(even >> half_), 0)) {
      odd += even >> half_;
      even = (even & mask_) + shift_in(Words{}, odd >> half_);
      before_[0] += odd >> half_;
      odd &= mask_;
    }
  }

  Field<>::Cutter cutter_;
  int bits_;
  Words half_, mask_, shifts_[kGroupVectors], before_[kPrimeCount + 1] = {};
  Residues places_[kPrimeCount][kPrimeCount];
};

inline DoubleLimb recombine(const bigint::Recombination& how, const Word* residues, Index pitch,
                            Index count, Limb* out, Index size) {
  constexpr Index kBatch = 64;
  alignas(kCacheLineBytes) Word digits[kPrimeCount][kBatch];
  CoefficientAdder adder(how);
  char* target = reinterpret_cast<char*>(out);
  char last[kMaxGroupBytes];
  // One group of zeros after the end brings out what the others left above them.
  for (Index first = 0, room = size * sizeof(Limb); room > 0 || first == count;
       first += kGroupSize) {
    if (first >= count) {
      for (auto& row : digits) __builtin_memset(row + first % kBatch, 0, kGroupSize * sizeof(Word));
    } else if (first % kBatch == 0) {
      find_digits(how, residues + first, pitch, lesser(kBatch, count - first), digits);
    }
    const bool fits = room >= how.bits + kGroupOverrun;
    adder.add_group(digits[0] + first % kBatch, kBatch, fits ? target : last);
    if (room <= 0) return load_as<DoubleLimb>(last);
    const Index written = lesser(room, how.bits);
    if (!fits) __builtin_memcpy(target, last, written);
    target += written;
    room -= written;
  }
  return 0;
}

}  // namespace tilewright::TW_ISA
