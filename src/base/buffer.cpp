// Fresh memory costs a page fault for each page, which can be more than decoding into it. So large blocks are
// rounded up to a few sizes and kept for the next buffer, and the largest ask for huge pages.
#include "base/buffer.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <new>
#include <vector>

#include "base/mutex.hpp"
#include "base/per_process.hpp"
#include "base/resources.hpp"

namespace h5zarr {
namespace {

constexpr std::size_t smallest_kept = std::size_t{16} << 10U;
constexpr std::size_t page = 4096;
constexpr std::size_t huge_page = std::size_t{2} << 20U;
constexpr std::size_t most_kept_blocks = 512;
constexpr std::size_t most_kept_bytes = std::size_t{64} << 20U;

std::size_t block_size(std::size_t size) {
    if (size < smallest_kept) return size;
    if (size > std::size_t{1} << 60U) throw std::bad_alloc();
    const std::size_t step = std::bit_floor(size) / 8;
    return (size + step - 1) / step * step;
}

/// Whether the memory limit leaves room for a block. It asks the system only once for each mebibyte allocated.
bool may_allocate(std::size_t size) {
    constexpr std::size_t step = std::size_t{1} << 20U;
    static constinit std::atomic<std::size_t> unchecked{0};
    if (unchecked.fetch_add(size, std::memory_order_relaxed) + size < step) return true;
    const bool has_room = has_room_for(size);
    unchecked = has_room ? 0 : step;
    return has_room;
}

std::byte* allocate_block(std::size_t size) {
    void* block = nullptr;
    if (size < huge_page) {
        block = std::malloc(std::max<std::size_t>(size, 1));
    } else if (void* mapped = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
               mapped != MAP_FAILED) {
        block = mapped;
    }
    if (block == nullptr) throw std::bad_alloc();
    // A buffer is about to be filled, so either way saves most of its page faults.
    const ByteSpan memory(static_cast<std::byte*>(block), size);
    if (size >= huge_page) {
        madvise(block, size, MADV_HUGEPAGE);  // on all of it, since mremap cannot move a mapping that advice has split
    } else if (size >= smallest_kept) {
        fault_in(memory);
    }
    return memory.data();
}

void free_block(ByteSpan block) {
    if (block.size() < huge_page) return std::free(block.data());
    munmap(block.data(), block.size());
}

/// Blocks that wait to be used again, oldest first.
class SpareBlocks {
public:
    std::byte* take(std::size_t size) {
        const MutexLock lock(mutex_);
        for (std::size_t i = count_; i-- > 0;) {
            if (blocks_[i].size() == size) return remove(i).data();
        }
        return nullptr;
    }

    void keep(ByteSpan block) {
        const MutexLock lock(mutex_);
        while (count_ == blocks_.size() || bytes_ + block.size() > most_kept_bytes) free_block(remove(0));
        blocks_[count_++] = block;
        bytes_ += block.size();
    }

    void free_all() {
        const MutexLock lock(mutex_);
        while (count_ > 0) free_block(remove(count_ - 1));
    }

private:
    ByteSpan remove(std::size_t i) REQUIRES(mutex_) {
        const ByteSpan block = blocks_[i];
        for (--count_; i < count_; ++i) blocks_[i] = blocks_[i + 1];
        bytes_ -= block.size();
        return block;
    }

    Mutex mutex_;
    std::array<ByteSpan, most_kept_blocks> blocks_ GUARDED_BY(mutex_){};
    std::size_t count_ GUARDED_BY(mutex_) = 0;
    std::size_t bytes_ GUARDED_BY(mutex_) = 0;
};

bool is_kept(std::size_t capacity) { return capacity >= smallest_kept && capacity <= most_kept_bytes; }

}  // namespace

void fault_in([[maybe_unused]] ByteSpan memory) {
#ifdef __linux__
    constexpr int populate_write = 23;  // MADV_POPULATE_WRITE, which older headers lack and older kernels refuse
    void* start = memory.data();
    std::size_t size = memory.size();
    if (std::align(page, page, start, size) != nullptr) madvise(start, size / page * page, populate_write);
#endif
}

void fault_in_if_fresh([[maybe_unused]] ByteSpan memory) {
#ifdef __linux__
    constexpr std::size_t least_bytes = 16 * page;
    if (memory.size() < least_bytes || memory.size() >= huge_page) return;
    // One page stands for all, since walking every page of a reused buffer can cost half as much as filling it.
    void* middle = memory.data() + memory.size() / 2;
    std::size_t size = memory.size() / 2;
    unsigned char status = 0;
    if (mincore(std::align(page, page, middle, size), page, &status) == 0 && (status & 1U) == 0) fault_in(memory);
#endif
}

void preallocate_buffers(std::span<const std::size_t> sizes, const std::function<bool()>& go_on) {
    std::vector<Buffer> stock;
    std::size_t bytes = 0;
    for (const std::size_t size : sizes) {
        if (size < smallest_kept) continue;
        bytes += size;
        if (bytes > most_kept_bytes / 2 || stock.size() == most_kept_blocks || !go_on()) return;
        Buffer& buffer = stock.emplace_back(size);
        if (size >= huge_page) fault_in(buffer.span());
    }
}

Buffer::Buffer(std::size_t size) : size_(size), capacity_(block_size(size)) {
    if (is_kept(capacity_)) data_ = per_process<SpareBlocks>().take(capacity_);
    if (data_ != nullptr) return;
    if (!may_allocate(capacity_)) {
        per_process<SpareBlocks>().free_all();
        if (!may_allocate(capacity_)) throw std::bad_alloc();
    }
    data_ = allocate_block(capacity_);
}

Buffer::~Buffer() {
    if (is_kept(capacity_)) {
        per_process<SpareBlocks>().keep({data_, capacity_});
    } else {
        free_block({data_, capacity_});
    }
}

Buffer Buffer::copy_of(ByteView bytes) {
    Buffer copy(bytes.size());
    std::ranges::copy(bytes, copy.data_);
    return copy;
}

void Buffer::resize(std::size_t size) {
    if (size > capacity_ && capacity_ > most_kept_bytes) {
        // Moving the pages needs no second copy of the bytes.
        const std::size_t capacity = block_size(size);
        void* moved =
            may_allocate(capacity - capacity_) ? mremap(data_, capacity_, capacity, MREMAP_MAYMOVE) : MAP_FAILED;
        if (moved == MAP_FAILED) throw std::bad_alloc();
        data_ = static_cast<std::byte*>(moved);
        capacity_ = capacity;
    } else if (size > capacity_) {
        Buffer larger(std::max(size, capacity_ * 2));
        std::ranges::copy(view(), larger.data_);
        swap(larger);
    }
    size_ = size;
}

}  // namespace h5zarr
