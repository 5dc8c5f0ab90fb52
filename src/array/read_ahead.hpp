#pragma once

#include "array/transfer.hpp"

namespace h5zarr {

/// Notices a program that moves one box steadily along one dimension, and loads the chunks that come next. It works
/// a window ahead: when the program enters the window being loaded, it waits for that, and the next one is begun.
/// A layer is all the chunks that have one index in that dimension.
class ReadAhead {
public:
    explicit ReadAhead(TransferContext& context) : context_(context) {}
    ~ReadAhead() { stop(); }
    ReadAhead(const ReadAhead&) = delete;
    ReadAhead& operator=(const ReadAhead&) = delete;

    void before_read(Hyperslab slab);
    void after_read(Hyperslab slab);
    /// Must be called before the array, or what is cached of it, changes.
    void stop();

private:
    /// Whether a hyperslab is the last one, moved forward along the dimension of the scan by at most one chunk.
    bool continues(Hyperslab slab);
    void start(Hyperslab slab, Index first_layer);
    void wait();

    TransferContext& context_;
    std::vector<Span> last_;
    std::size_t dimension_ = 0;
    Index moves_ = 0;
    Index crossings_ = 0;  ///< moves into a new layer of chunks
    bool scanning_ = false;
    Index window_start_ = 0;  ///< in layers
    Index window_end_ = 0;
    std::vector<Span> window_;
    std::atomic<bool> loading_{false};
    std::atomic<bool> cancelled_{false};
};

}  // namespace h5zarr
