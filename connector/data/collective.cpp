#include "data/collective.hpp"

#include <algorithm>
#include <cstring>

namespace h5zarr {

CollectiveWrite::CollectiveWrite(Team& team, const ArrayMetadata& metadata, const Shape& shape)
    : team_(team),
      metadata_(metadata),
      shape_(shape.empty() ? metadata.shape : shape),
      runs_(static_cast<std::size_t>(team.size())),
      elements_(runs_.size()) {}

// The keys are dealt out in C order, so that any stretch of them is shared evenly.
std::size_t CollectiveWrite::owner_of(Index offset) const {
    Index position = 0;
    Index pitch = 1;
    for (std::size_t dim = shape_.size(); dim-- > 0; offset /= shape_[dim]) {
        position += offset % shape_[dim] / metadata_.chunk_shape[dim] * pitch;
        pitch *= (shape_[dim] - 1) / metadata_.chunk_shape[dim] + 1;
    }
    return position % runs_.size();
}

void CollectiveWrite::add(const Selection& selection, const std::byte* elements) {
    const Index row = shape_.empty() ? 1 : shape_.back();
    const Index edge = shape_.empty() ? 1 : metadata_.chunk_shape.back();
    for_each_run(selection, shape_, [&](Run run) {
        while (run.length > 0) {
            const Run part{run.offset, std::min(run.length, edge - run.offset % row % edge)};
            const std::size_t owner = owner_of(part.offset);
            const std::size_t size = part.length * metadata_.type.size;
            runs_[owner] += text_of(std::as_bytes(std::span(&part, 1)));
            elements_[owner] += text_of({elements, size});
            elements += size;
            run = {run.offset + part.length, run.length - part.length};
        }
    });
}

void CollectiveWrite::exchange_and_store(Array& array) {
    const std::vector<std::string> runs = team_.exchange(std::move(runs_));
    std::vector<std::string> elements = team_.exchange(std::move(elements_));
    team_.together([&] {
        std::vector<Run> all_runs;
        std::string all_elements;
        for (std::size_t rank = 0; rank < runs.size(); ++rank) {
            if (runs[rank].empty()) continue;
            const std::size_t before = all_runs.size();
            all_runs.resize(before + runs[rank].size() / sizeof(Run));
            std::memcpy(&all_runs[before], runs[rank].data(), runs[rank].size());
            all_elements += std::exchange(elements[rank], {});
        }
        if (!all_runs.empty()) array.write(Runs(all_runs), bytes_of(all_elements).data());
        array.flush();
    });
}

}  // namespace h5zarr
