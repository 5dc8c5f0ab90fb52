// A matrix is transposed in tiles of a few rows, which stay in the processor's cache while each column is copied out.
// A tile is transposed in squares of one vector a side.
#include "select/transpose.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

namespace h5zarr {
namespace {

constexpr std::size_t vector_bytes = 16;
constexpr std::size_t line_bytes = 64;
constexpr Index tile_rows = 64;

/// Where a tile lies on both sides. The distances are in bytes.
struct Tile {
    std::byte* to;
    std::size_t to_column;
    const std::byte* from;
    std::size_t from_row;
    std::size_t rows;
    std::size_t columns;
};

/// Takes lanes from two vectors in turn, beginning at `first`.
template <std::size_t first, class Vector, std::size_t... lane>
Vector interleave(Vector a, Vector b, std::index_sequence<lane...> /*lanes*/) {
    return __builtin_shufflevector(a, b, (first + lane / 2 + lane % 2 * sizeof...(lane))...);
}

/// Interleaving the upper half of the rows with the lower, log2(side) times over, transposes a square.
template <class Element>
void transpose_squares(const Tile tile) {
    using Vector [[gnu::vector_size(vector_bytes)]] = Element;
    constexpr std::size_t side = vector_bytes / sizeof(Element);
    constexpr auto lanes = std::make_index_sequence<side>();
    struct Line {
        Vector lanes;
    };
    for (std::size_t column = 0; column < tile.columns; column += side) {
        for (std::size_t row = 0; row < tile.rows; row += side) {
            std::array<Line, side> square;
            const std::byte* from = tile.from + row * tile.from_row + column * sizeof(Element);
            for (std::size_t i = 0; i < side; ++i) std::memcpy(&square[i], from + i * tile.from_row, vector_bytes);
            for (std::size_t round = 1; round < side; round *= 2) {
                const auto before = square;
                for (std::size_t i = 0; i < side / 2; ++i) {
                    square[2 * i].lanes = interleave<0>(before[i].lanes, before[i + side / 2].lanes, lanes);
                    square[2 * i + 1].lanes = interleave<side / 2>(before[i].lanes, before[i + side / 2].lanes, lanes);
                }
            }
            std::byte* to = tile.to + column * tile.to_column + row * sizeof(Element);
            for (std::size_t i = 0; i < side; ++i) std::memcpy(to + i * tile.to_column, &square[i], vector_bytes);
        }
    }
}

/// Copies the whole squares in a tile whose rows are packed, and returns the part that they cover.
Tile transpose_whole_squares(Tile tile, std::size_t width) {
    const std::size_t side = vector_bytes / width;
    tile.rows -= tile.rows % side;
    tile.columns -= tile.columns % side;
    if (width == 1) transpose_squares<std::uint8_t>(tile);
    if (width == 2) transpose_squares<std::uint16_t>(tile);
    if (width == 4) transpose_squares<std::uint32_t>(tile);
    if (width == 8) transpose_squares<std::uint64_t>(tile);
    return tile;
}

/// `from_column` is the distance between the elements of a row.
void transpose_tile(const Tile& tile, std::size_t from_column, const Mover& mover) {
    const std::size_t width = mover.to_size;
    // The hardware prefetcher misses these cache lines: this tile's in memory, and the next tile's in the chunk.
    for (std::size_t column = 0; column < tile.columns; ++column) {
        for (std::size_t at = 0; at < tile.rows * width; at += line_bytes) {
            __builtin_prefetch(tile.to + column * tile.to_column + at, 1);
        }
    }
    for (std::size_t row = tile.rows; row < 2 * tile.rows; ++row) __builtin_prefetch(tile.from + row * tile.from_row);

    const bool has_squares = mover.convert == nullptr && from_column == width && 8 % width == 0;
    const Tile done = has_squares ? transpose_whole_squares(tile, width) : Tile{};
    for (std::size_t column = 0; column < tile.columns; ++column) {
        const std::size_t row = column < done.columns ? done.rows : 0;
        if (row == tile.rows) continue;
        mover.move({tile.to + column * tile.to_column + row * width, width,
                    tile.from + row * tile.from_row + column * from_column, tile.from_row, tile.rows - row});
    }
}

}  // namespace

bool is_transposed(const Lattice& lattice, const Mover& mover) {
    const std::span<const Step> steps = lattice.steps();
    return steps.size() >= 2 && steps[steps.size() - 2].memory == mover.to_size;
}

void copy_transposed(const Lattice& lattice, const std::byte* chunk, std::byte* memory, const Mover& mover) {
    const std::span<const Step> outer = lattice.steps().first(lattice.steps().size() - 1);
    const Step columns = lattice.steps().back();
    const std::size_t size = mover.from_size;
    for_each_row(outer, lattice.chunk, lattice.memory, [&](Index in_chunk, Index in_memory, Step rows) {
        for (Index row = 0; row < rows.count; row += tile_rows) {
            const Tile tile{memory + in_memory + row * rows.memory,       columns.memory,
                            chunk + (in_chunk + row * rows.chunk) * size, rows.chunk * size,
                            std::min(tile_rows, rows.count - row),        columns.count};
            transpose_tile(tile, columns.chunk * size, mover);
        }
    });
}

}  // namespace h5zarr
