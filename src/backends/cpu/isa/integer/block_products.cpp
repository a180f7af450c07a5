// Block formats times int8 activations, written once for every format and instruction set.
//
// Method:   A decoder gives unsigned codes, and the instruction set's `Dots` multiplies them by
//           signed activations. Each dot product takes off the codes' offset times the sum of the
//           activations. Tiles read panels that have been decoded; streams decode as they go.
// Numerics: Dot products are exact, for activations within +-127. They join their float32 sum in
//           the order of K, by `add_piece` alone, so tiles and streams give the same bits.

#include "backends/cpu/isa/block_decoders.h"
#include "dots.h"

namespace nybble::cpu::NYBBLE_ISA {
namespace {

constexpr Index kGroups = kBlock / 4;

// A tile of several panels gives half of its registers to the float sums.
constexpr Index kBlockPanels = ceil_div(kBlockTile.panels, 2);

// All that a tile knows of a format, so that formats share tiles.
template <int kLimit, Index kPieceCount, bool kMins, bool kShortScales>
struct Method {
  using Sums = Dots<kLimit>;
  static constexpr Index kPieces = kPieceCount;
  static constexpr Index kPieceGroups = kGroups / kPieces;
  static constexpr bool kHasMins = kMins;

  // A dot product that starts from the bits of kBias ends as those of kBias plus itself. Scaling
  // it takes the bias off exactly, if the scale is short, and that saves a conversion.
  static constexpr bool kIsBiased = kShortScales && Sums::kNeedsOffsets && kFuses;
  static constexpr float kBias = 0x1.8p23F;
  static constexpr std::int32_t kStart = kIsBiased ? std::bit_cast<std::int32_t>(kBias) : 0;

  struct RowStep {
    std::int8_t codes[kBlock];
    // For each piece: kStart less the offset times the sum of its codes; or if there are mins,
    // which leave no offset, the sum of its values.
    std::conditional_t<kHasMins, float, std::int32_t> sums[kPieces];
    float scale;
  };

  struct PanelStep {
    Words codes[kGroups * kPanelVectors];
    float factors[kHasMins ? 2 : 1][kPieces][kPanel];
  };

  static std::int32_t offsets(const RowStep& a, Index piece) {
    if constexpr (kHasMins) {
      return kStart;
    } else {
      return a.sums[piece];
    }
  }

  [[gnu::always_inline]] static Floats add_piece(Floats sum, Words dots, const Factors& w,
                                                 const RowStep& a, Index piece) {
    if constexpr (kIsBiased) {
      sum =
          xsimd::fma(xsimd::fma(with_bits(dots), w.scale, w.scale * -kBias), Floats(a.scale), sum);
    } else {
      sum = xsimd::fma(as_floats(dots), w.scale * a.scale, sum);
    }
    if constexpr (kHasMins) sum = xsimd::fma(w.min, Floats(a.sums[piece]), sum);
    return sum;
  }
};

template <class Format>
using MethodOf = Method<dot_limit(Format::kTraits.largest), Format::kTraits.pieces,
                        Format::kTraits.has_mins, HasHalfScales<typename Format::Step>>;

// Which value of a part is byte `byte` of group `group`.
constexpr Index place_of(const CodeTraits& traits, Index group, Index byte) {
  return traits.is_paired ? group / 2 * 8 + 2 * byte + group % 2 : 4 * group + byte;
}

template <class Format>
void place_row(const Int8Block* blocks, Index count, std::byte* out) {
  using M = MethodOf<Format>;
  constexpr CodeTraits kTraits = Format::kTraits;
  for (auto* step = reinterpret_cast<M::RowStep*>(out); count > 0; --count, ++blocks, ++step) {
    const Int8Block block = *blocks;
    NYBBLE_UNROLL
    for (Index i = 0; i < kBlock; ++i)
      step->codes[i] = block.codes[place_of(kTraits, i / 4, i % 4)];
    step->scale = block.scale * kTraits.unit;
    int sums[] = {(block.offsets[0] + block.offsets[1]) / -8, 0};
    if constexpr (M::kPieces == 2) {
      for (Index i = kBlock / 2; i < kBlock; ++i) sums[1] += block.codes[i];
      sums[0] -= sums[1];
    }
    for (Index piece = 0; piece < M::kPieces; ++piece) {
      if constexpr (M::kHasMins) {
        step->sums[piece] = static_cast<float>(sums[piece]) * block.scale;
      } else {
        step->sums[piece] = M::kStart - kTraits.offset * sums[piece];
      }
    }
  }
}

// Calls `body(lanes, part, index)` for each vector of each part; `index` counts the parts of all.
template <class Format, class Body>
void for_each_part(const std::byte* packed, Index steps, const OuterScales& outer,
                   const Body& body) {
  using Step = Format::Step;
  for (Index s = 0; s < steps; ++s) {
    const Step& step = reinterpret_cast<const Step*>(packed)[s];
    if constexpr (kBlockPanels == 1) prefetch<2>(&step, 4096, sizeof step);
    for (Index part = 0; part < Format::kParts; ++part) {
      for (Index lane = 0; lane < kPanel; lane += kLanes) {
        body(Lanes<Step>{step, lane, outer, 0, s}, part, s * Format::kParts + part);
      }
    }
  }
}

template <class Format>
[[gnu::flatten]] void expand(const std::byte* packed, Index steps, const OuterScales& outer,
                             void* panel) {
  using M = MethodOf<Format>;
  for_each_part<Format>(packed, steps, outer, [&](const auto& w, Index part, Index index) {
    auto& out = static_cast<M::PanelStep*>(panel)[index];
    NYBBLE_UNROLL
    for (Index group = 0; group < kGroups; ++group) {
      out.codes[group * kPanelVectors + w.first / kLanes] =
          M::Sums::prepared(Format::codes(w, part * kBlock + 4 * group));
    }
    using Layout = TileDots<typename M::Sums, 1, kPanelVectors>;
    for (Index group = 0; w.first + kLanes == kPanel && group < kGroups; group += Layout::kGroups)
      Layout::arrange(out.codes + group * kPanelVectors);
    for (Index piece = 0; piece < M::kPieces; ++piece) {
      const Factors factors = Format::factors(w, part * M::kPieces + piece);
      store(out.factors[0][piece] + w.first, factors.scale);
      if constexpr (M::kHasMins) store(out.factors[1][piece] + w.first, factors.min);
    }
  });
}

// The exact values, for float activations.
template <class Format>
[[gnu::flatten]] void to_floats(const std::byte* packed, Index steps, const OuterScales& outer,
                                float* panel) {
  constexpr CodeTraits kTraits = Format::kTraits;
  for_each_part<Format>(packed, steps, outer, [&](const auto& w, Index part, Index index) {
    for (Index piece = 0; piece < kTraits.pieces; ++piece) {
      const Factors factors = Format::factors(w, part * kTraits.pieces + piece);
      for (Index i = 0; i < kGroups / kTraits.pieces; ++i) {
        const Index group = piece * kGroups / kTraits.pieces + i;
        const Words codes = Format::codes(w, part * kBlock + 4 * group);
        NYBBLE_UNROLL
        for (Index byte = 0; byte < 4; ++byte) {
          Floats value = as_floats((codes >> (8 * byte) & 255) - kTraits.offset);
          if constexpr (kTraits.unit != 1) value = value * kTraits.unit;
          value = value * factors.scale;
          if constexpr (kTraits.has_mins) value = value + factors.min;
          store(panel + (index * kBlock + place_of(kTraits, group, byte)) * kPanel + w.first,
                value);
        }
      }
    }
  });
}

// Adds one step to the sums, which `update(index, change)` replaces with `change(sum)`.
template <class M, Index kRows, Index kVectors, class Rows, class Panels, class Update>
[[gnu::always_inline]] inline void multiply_step(const Rows& a, const Panels& w, ByteRows ahead,
                                                 const Update& update) {
  NYBBLE_UNROLL
  for (Index piece = 0; piece < M::kPieces; ++piece) {
    TileDots<typename M::Sums, kRows, kVectors> dots;
    dots.start([&](Index row) { return M::offsets(a(row), piece); });
    NYBBLE_UNROLL
    for (Index g = 0; g < M::kPieceGroups; g += decltype(dots)::kGroups) {
      const Index group = piece * M::kPieceGroups + g;
      if constexpr (kBlockPanels > 1) prefetch<2>(ahead.data, group * ahead.stride, 1);
      dots.add(
          g, [&](Index panel) { return w(panel).codes + group * kPanelVectors; },
          [&](Index row) { return a(row).codes + 4 * group; });
      keep_order();
    }
    // One loop, because with two GCC leaves the dot products in memory.
    Factors factors;
    NYBBLE_UNROLL
    for (Index i = 0; i < kRows * kVectors; ++i) {
      const Index v = i / kRows;
      const Index row = i % kRows;
      const auto& all = w(v / kPanelVectors).factors;
      const Index lane = v % kPanelVectors * kLanes;
      if (row == 0)
        factors = {load(all[0][piece] + lane), load(all[M::kHasMins ? 1 : 0][piece] + lane)};
      const Words total = dots.total(row, v, M::kPieceGroups, M::offsets(a(row), piece));
      update(row * kVectors + v,
             [&](Floats sum) { return M::add_piece(sum, total, factors, a(row), piece); });
    }
    keep_order();
  }
}

template <class M, Index kRows, Index kPanels>
[[gnu::noinline, gnu::flatten]] void multiply_tile(const TileWork& work) {
  constexpr Index kVectors = kPanels * kPanelVectors;
  // Where the dot products fill the registers, the sums stay in memory.
  constexpr Index kHeld = 2 * kRows * kVectors <= kSumRegisters ? kRows * kVectors : 0;
  const auto place = [out = static_cast<float*>(work.sums)](Index i) {
    return out + i / kVectors * kStrip + i % kVectors * kLanes;
  };
  Floats held[kRows * kVectors];
  NYBBLE_UNROLL
  for (Index i = 0; i < kHeld; ++i) held[i] = load(place(i));
  const auto update = [&](Index i, const auto& change) {
    if constexpr (kHeld > 0) {
      held[i] = change(held[i]);
    } else {
      store(place(i), change(load(place(i))));
    }
  };

  // Copies, which `keep_order` does not make the compiler read again.
  ByteRows left = work.left;
  const Index fetch_stride = work.ahead.stride;
  const typename M::PanelStep* panels[kPanels];
  NYBBLE_UNROLL
  for (Index p = 0; p < kPanels; ++p) panels[p] = static_cast<const M::PanelStep*>(work.panels[p]);
  for (Index s = 0; s < work.steps; ++s, left.data += sizeof(typename M::RowStep)) {
    const auto a = [&](Index row) -> auto& {
      return *reinterpret_cast<const M::RowStep*>(left.data + row * left.stride);
    };
    const Index ahead = (s >> 1) * work.ahead.advance + (s & 1) * kGroups * fetch_stride;
    multiply_step<M, kRows, kVectors>(
        a, [&](Index p) -> auto& { return panels[p][s]; }, {work.ahead.from + ahead, fetch_stride},
        update);
  }
  NYBBLE_UNROLL
  for (Index i = 0; i < kHeld; ++i) store(place(i), held[i]);
}

// Only whole tiles are common, so a narrower one takes its panels in turn.
template <class M>
void multiply(const TileWork& work) {
  with_constant<kBlockTile.rows>(work.rows, [&]<Index kRows>() {
    if (work.panel_count == kBlockPanels) return multiply_tile<M, kRows, kBlockPanels>(work);
    TileWork one = work;
    for (Index p = 0; p < work.panel_count; ++p) {
      one.panels[0] = work.panels[p];
      one.sums = static_cast<float*>(work.sums) + p * kPanel;
      multiply_tile<M, kRows, 1>(one);
    }
  });
}

// One stream of addresses cannot keep every processor's memory busy, unless it is fetched far
// ahead.
template <class Format>
constexpr Index kStreams = Format::kParts == 1 ? 2 : 1;

// Fetches share `index` of `kShares` of a later step. All at once, the requests would stall.
template <class Format, Index kShares>
[[gnu::always_inline]] inline void fetch_share(const typename Format::Step& step, Index index) {
  constexpr Index kLine = 64;
  constexpr Index kLines = ceil_div(sizeof step, kLine);
  constexpr Index kDistance = sizeof step + 4096 / kStreams<Format>;
  const Index first = index * kLines / kShares;
  prefetch(&step, kDistance + first * kLine, ((index + 1) * kLines / kShares - first) * kLine);
  keep_order();
}

template <class Format>
[[gnu::always_inline]] inline void add_step(const typename Format::Step& step,
                                            const typename MethodOf<Format>::RowStep* row,
                                            const OuterScales& outer, Index panel, Index index,
                                            Floats (&sums)[kPanelVectors]) {
  using M = MethodOf<Format>;
  constexpr Index kShares = Format::kParts * kPanelVectors * kGroups;
  NYBBLE_UNROLL
  for (Index j = 0; j < Format::kParts * M::kPieces; ++j) {
    const Index part = j / M::kPieces;
    const Index piece = j % M::kPieces;
    NYBBLE_UNROLL
    for (Index v = 0; v < kPanelVectors; ++v) {
      const Lanes<typename Format::Step> w{step, v * kLanes, outer, panel, index};
      typename M::Sums dots;
      dots.start(M::offsets(row[part], piece));
      NYBBLE_UNROLL
      for (Index g = 0; g < M::kPieceGroups; ++g) {
        fetch_share<Format, kShares>(step, (j * kPanelVectors + v) * M::kPieceGroups + g);
        const Index i = 4 * (piece * M::kPieceGroups + g);
        dots.add(g, M::Sums::prepared(Format::codes(w, part * kBlock + i)),
                 every_lane(row[part].codes + i));
      }
      const Words total = dots.total(M::kPieceGroups, M::offsets(row[part], piece));
      sums[v] = M::add_piece(sums[v], total, Format::factors(w, j), row[part], piece);
    }
  }
}

template <class Format, Index kCount>
[[gnu::noinline, gnu::flatten]] void stream_panels(const void* placed, const PanelRun& run,
                                                   Index first, Index spacing, float* out) {
  const auto* steps = reinterpret_cast<const Format::Step*>(run.data);
  const auto* row = static_cast<const MethodOf<Format>::RowStep*>(placed);
  // Copies, which `keep_order` does not make the compiler read again.
  const OuterScales outer = run.outer;
  const Index length = run.steps;
  Floats sums[kCount][kPanelVectors];
  NYBBLE_UNROLL
  for (Index i = 0; i < kCount * kPanelVectors; ++i)
    sums[i / kPanelVectors][i % kPanelVectors] = Floats(0);
  for (Index s = 0; s < length; ++s, row += Format::kParts) {
    NYBBLE_UNROLL
    for (Index i = 0; i < kCount; ++i) {
      const Index panel = first + i * spacing;
      add_step<Format>(steps[panel * length + s], row, outer, panel, s, sums[i]);
    }
  }
  NYBBLE_UNROLL
  for (Index i = 0; i < kCount * kPanelVectors; ++i) {
    const Index panel = first + i / kPanelVectors * spacing;
    store(out + panel * kPanel + i % kPanelVectors * kLanes,
          sums[i / kPanelVectors][i % kPanelVectors]);
  }
}

template <class Format>
void stream(const void* placed, const PanelRun& run, void* out) {
  for_distant_panels<kStreams<Format>>(run.count, [&]<Index kCount>(Index first, Index spacing) {
    stream_panels<Format, kCount>(placed, run, first, spacing, static_cast<float*>(out));
  });
}

template <class Format>
void install(WeightKernels& kernels) {
  using M = MethodOf<Format>;
  static_assert(!M::kHasMins || Format::kTraits.offset == 0);
  Tile tile = kBlockTile;
  tile.panels = kBlockPanels;
  tile.step = kBlock;
  tile.row_bytes = sizeof(typename M::RowStep);
  tile.panel_bytes = sizeof(typename M::PanelStep);
  tile.sum_bytes = sizeof(float);
  tile.multiply = multiply<M>;
  kernels.to_floats = to_floats<Format>;
  kernels.integer = {.tile = tile,
                     .place_row = place_row<Format>,
                     .expand = expand<Format>,
                     .stream = stream<Format>,
                     .streams_placed_rows = true,
                     .streamed_rows = kPanelVectors == 1 ? kMostStreamedRows : kStreamedRows};
}

}  // namespace

void install_block_products(Kernels& table) {
  install<SmallBlocks<4, false>>(table.q4_0);
  install<SmallBlocks<4, true>>(table.q4_1);
  install<SmallBlocks<5, false>>(table.q5_0);
  install<SmallBlocks<5, true>>(table.q5_1);
  install<SmallBlocks<8, false>>(table.q8_0);
  install<Q2K>(table.q2_k);
  install<Q3K>(table.q3_k);
  install<Q45K<4>>(table.q4_k);
  install<Q45K<5>>(table.q5_k);
  install<Q6K>(table.q6_k);
  install<Iq4Nl>(table.iq4_nl);
  install<Iq4Xs>(table.iq4_xs);
  install<Mxfp4>(table.mxfp4);
  install<Nvfp4>(table.nvfp4);
  install<Integers<4>>(table.int4);
  install<Integers<8>>(table.int8_groups);
}

}  // namespace nybble::cpu::NYBBLE_ISA
