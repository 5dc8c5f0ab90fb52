#include "select/selection.hpp"

#include "select/projection.hpp"

namespace h5zarr {
namespace {

using PieceVisitor = std::function<void(const Selection&)>;

void check_hyperslab(Hyperslab slab, const Shape& shape) {
    if (slab.size() != shape.size()) {
        fail(Fault::other, "a selection of rank ", slab.size(), " does not fit an array of rank ", shape.size());
    }
    if (std::ranges::any_of(slab, [](const Span& span) { return span.count == 0 || span.block == 0; })) return;
    for (std::size_t d = 0; d < slab.size(); ++d) {
        const Span& span = slab[d];
        if (span.count > 1 && span.stride < span.block) fail(Fault::other, "the blocks of a selection overlap");
        Index end = 0;
        if (__builtin_mul_overflow(span.count - 1, span.stride, &end) ||
            __builtin_add_overflow(end, span.start, &end) || __builtin_add_overflow(end, span.block, &end) ||
            end > shape[d]) {
            fail(Fault::other, "the selection passes the array's length of ", shape[d], " in dimension ", d);
        }
    }
}

void check_runs(Runs runs, const Shape& shape) {
    Index total = 1;
    for (const Index length : shape) {
        if (__builtin_mul_overflow(total, length, &total)) total = ~Index{0};
    }
    for (const Run run : runs) {
        if (run.length > 0 && (run.offset >= total || run.length > total - run.offset)) {
            fail(Fault::other, "the selection passes the array's ", total, " elements");
        }
    }
}

void check_points(IndexView coordinates, const Shape& shape) {
    const std::size_t rank = shape.size();
    if (rank == 0 ? !coordinates.empty() : coordinates.size() % rank != 0) {
        fail(Fault::other, "the points do not fit an array of rank ", rank);
    }
    for (std::size_t at = 0; at < coordinates.size(); at += rank) {
        for (std::size_t d = 0; d < rank; ++d) {
            if (coordinates[at + d] < shape[d]) continue;
            fail(Fault::other, "a point passes the array's length of ", shape[d], " in dimension ", d);
        }
    }
}

/// Narrows dimension `d` of `piece`, whose earlier dimensions select one index each, until the limit is met.
void cut_hyperslab(Hyperslab slab, std::vector<Span>& piece, std::size_t d, const Shape& chunk_shape, Index limit,
                   const PieceVisitor& visit) {
    const Span& span = slab[d];
    const Index most = limit / element_count(slab.subspan(d + 1), 0);
    for (Index position = 0; position < span.size(); position += piece[d].size()) {
        Index length = std::clamp<Index>(most, 1, span.size() - position);
        if (position + length < span.size()) {
            const Index boundary = index_at(span, position + length) / chunk_shape[d] * chunk_shape[d];
            if (boundary > index_at(span, position)) length = cut_at(span, Axis(boundary), position).length;
        }
        piece[d] = leading_span(span, position, length);
        if (most == 0) {
            cut_hyperslab(slab, piece, d + 1, chunk_shape, limit, visit);
        } else {
            visit(Hyperslab(piece));
        }
    }
}

void cut_runs(Runs runs, const Shape& shape, const Shape& chunk_shape, Index limit, const PieceVisitor& visit) {
    // A layer is the elements that share a chunk index in the first dimension.
    Index layer = shape.empty() ? 1 : std::min(chunk_shape[0], shape[0]);
    for (std::size_t d = 1; d < shape.size(); ++d) layer *= shape[d];
    std::vector<Run> piece;
    Index room = limit;
    for (Run run : runs) {
        while (run.length > room) {
            const Index excess = layer == 0 ? 0 : (run.offset + room) % layer;
            const Index length = excess < room ? room - excess : room;
            if (length > 0) piece.push_back({run.offset, length});
            run = {run.offset + length, run.length - length};
            visit(Runs(piece));
            piece.clear();
            room = limit;
        }
        if (run.length > 0) piece.push_back(run);
        room -= run.length;
    }
    if (!piece.empty()) visit(Runs(piece));
}

void visit_hyperslab_runs(Hyperslab slab, Index offset, IndexView shape, const std::function<void(Run)>& visit) {
    const Span& span = slab[0];
    offset *= shape[0];
    if (slab.size() > 1) {
        for (Index position = 0; position < span.size(); ++position) {
            visit_hyperslab_runs(slab.subspan(1), offset + index_at(span, position), shape.subspan(1), visit);
        }
        return;
    }
    const Span row = leading_span(span, 0, span.size());
    for (Index i = 0; i < row.count; ++i) visit({offset + row.start + i * row.stride, row.block});
}

}  // namespace

Index element_count(const Selection& selection, std::size_t rank) {
    if (const auto* slab = std::get_if<Hyperslab>(&selection)) {
        Index count = 1;
        for (const Span& span : *slab) count = checked_product(count, checked_product(span.count, span.block));
        return count;
    }
    if (const auto* points = std::get_if<Points>(&selection)) return rank == 0 ? 0 : points->coordinates.size() / rank;
    Index count = 0;
    for (const Run run : std::get<Runs>(selection)) count += run.length;
    return count;
}

void check_selection(const Selection& selection, const Shape& shape) {
    if (const auto* slab = std::get_if<Hyperslab>(&selection)) return check_hyperslab(*slab, shape);
    if (const auto* points = std::get_if<Points>(&selection)) return check_points(points->coordinates, shape);
    check_runs(std::get<Runs>(selection), shape);
}

void for_each_piece(const Selection& selection, const Shape& shape, const Shape& chunk_shape, Index limit,
                    const PieceVisitor& visit) {
    const std::size_t rank = shape.size();
    const Index count = element_count(selection, rank);
    limit = std::max<Index>(limit, 1);
    if (count == 0) return;
    if (count <= limit) return visit(selection);
    if (const auto* slab = std::get_if<Hyperslab>(&selection)) {
        std::vector<Span> piece(slab->begin(), slab->end());
        cut_hyperslab(*slab, piece, 0, chunk_shape, limit, visit);
    } else if (const auto* points = std::get_if<Points>(&selection)) {
        for (Index done = 0; done < count; done += limit) {
            visit(Points{points->coordinates.subspan(done * rank, std::min(limit, count - done) * rank)});
        }
    } else {
        cut_runs(std::get<Runs>(selection), shape, chunk_shape, limit, visit);
    }
}

void for_each_run(const Selection& selection, const Shape& shape, const std::function<void(Run)>& visit) {
    const std::size_t rank = shape.size();
    if (element_count(selection, rank) == 0) return;
    if (const auto* slab = std::get_if<Hyperslab>(&selection)) {
        if (rank == 0) return visit({0, 1});
        visit_hyperslab_runs(*slab, 0, shape, visit);
    } else if (const auto* points = std::get_if<Points>(&selection)) {
        for (std::size_t at = 0; at < points->coordinates.size(); at += rank) {
            Index offset = 0;
            for (std::size_t d = 0; d < rank; ++d) offset = offset * shape[d] + points->coordinates[at + d];
            visit({offset, 1});
        }
    } else {
        const Index row = rank == 0 ? 1 : shape.back();
        for (Run run : std::get<Runs>(selection)) {
            while (run.length > 0) {
                const Index length = std::min(run.length, row - run.offset % row);
                visit({run.offset, length});
                run = {run.offset + length, run.length - length};
            }
        }
    }
}

}  // namespace h5zarr
