#include "base/rope.hpp"

#include <algorithm>
#include <cstring>

namespace h5zarr {

void Rope::append(ByteView bytes) {
    if (bytes.empty()) return;
    ends_.push_back(size() + bytes.size());
    pieces_.push_back(bytes);
}

void Rope::append(Buffer bytes) {
    append(bytes.view());
    keep(std::move(bytes));
}

void Rope::keep(Buffer owner) {
    if (owner.data() == nullptr) return;
    if (!owners_) owners_ = std::make_shared<std::vector<Buffer>>();
    owners_->push_back(std::move(owner));
}

Rope Rope::slice(std::size_t offset, std::size_t size) const {
    Rope part;
    part.owners_ = owners_;
    const auto first = static_cast<std::size_t>(std::ranges::upper_bound(ends_, offset) - ends_.begin());
    for (std::size_t i = first; i < pieces_.size() && part.size() < size; ++i) {
        const ByteView rest = i == first ? pieces_[i].last(ends_[i] - offset) : pieces_[i];
        part.append(rest.first(std::min(rest.size(), size - part.size())));
    }
    return part;
}

void Rope::copy_to(std::byte* out) const {
    for (const ByteView piece : pieces_) out = std::ranges::copy(piece, out).out;
}

Buffer Rope::joined() const {
    Buffer whole(size());
    copy_to(whole.data());
    return whole;
}

bool Rope::equals(ByteView bytes) const {
    if (bytes.size() != size()) return false;
    for (const ByteView piece : pieces_) {
        if (std::memcmp(piece.data(), bytes.data(), piece.size()) != 0) return false;
        bytes = bytes.subspan(piece.size());
    }
    return true;
}

}  // namespace h5zarr
