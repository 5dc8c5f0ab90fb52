#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <new>

namespace h5zarr {

/// Keeps a library's contexts between calls. It has no lock and no destructor, so it works after `fork` and at exit.
template <class Context, auto destroy>
class ContextPool {
    struct GiveBack {
        ContextPool* pool;
        void operator()(Context* context) const {
            for (std::atomic<Context*>& slot : pool->slots_) {
                Context* empty = nullptr;
                if (slot.compare_exchange_strong(empty, context)) return;
            }
            destroy(context);
        }
    };

public:
    template <class Create>
    std::unique_ptr<Context, GiveBack> borrow(const Create& create) {
        for (std::atomic<Context*>& slot : slots_) {
            if (slot.load(std::memory_order_relaxed) == nullptr) continue;
            if (Context* context = slot.exchange(nullptr)) return {context, GiveBack{this}};
        }
        Context* context = create();
        if (context == nullptr) throw std::bad_alloc();
        return {context, GiveBack{this}};
    }

private:
    std::array<std::atomic<Context*>, 128> slots_{};
};

}  // namespace h5zarr
